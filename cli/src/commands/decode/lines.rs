//! Splits UTF-8 or UTF-16 into numbered lines, in bounded memory.

/// In bytes of input. Far above any ID with its quotes and padding.
pub const MAX_LINE_LENGTH: usize = 4096;

#[derive(Debug, PartialEq)]
pub struct Line {
    pub number: u64,
    /// `None` for a line that is too long.
    pub text: Option<String>,
}

#[derive(Clone, Copy, PartialEq)]
enum Encoding {
    Utf8,
    Utf16Le,
    Utf16Be,
}

impl Encoding {
    /// Without a byte-order mark, UTF-16 shows in the zero half of its first, ASCII, character.
    fn starting_with(bytes: [u8; 2]) -> Self {
        match bytes {
            [0xff, 0xfe] | [1..=0xff, 0] => Self::Utf16Le,
            [0xfe, 0xff] | [0, 1..=0xff] => Self::Utf16Be,
            _ => Self::Utf8,
        }
    }
}

/// Takes input in chunks of any size. A line ends in LF, CRLF or CR.
#[derive(Default)]
pub struct LineSplitter {
    encoding: Option<Encoding>,
    /// The first of two bytes that are read together.
    held: Option<u8>,
    /// The code units of the line so far.
    units: Vec<u16>,
    too_long: bool,
    after_cr: bool,
    ended_lines: u64,
    ready: Vec<Line>,
}

impl LineSplitter {
    /// The lines that `chunk` completes. One that is too long is given at once, before its end.
    pub fn feed(&mut self, chunk: &[u8]) -> Vec<Line> {
        for &byte in chunk {
            if self.encoding == Some(Encoding::Utf8) {
                self.push(byte.into());
                continue;
            }
            let Some(first) = self.held.take() else {
                self.held = Some(byte);
                continue;
            };
            let pair = [first, byte];
            match *self.encoding.get_or_insert(Encoding::starting_with(pair)) {
                Encoding::Utf8 => pair.into_iter().for_each(|byte| self.push(byte.into())),
                Encoding::Utf16Le => self.push(u16::from_le_bytes(pair)),
                Encoding::Utf16Be => self.push(u16::from_be_bytes(pair)),
            }
        }
        std::mem::take(&mut self.ready)
    }

    /// The last line, if it has no line end.
    pub fn finish(mut self) -> Vec<Line> {
        match (self.held, self.encoding) {
            (Some(byte), None) => self.push(byte.into()),
            // The input was cut inside a character, so its last ID may have lost digits.
            (Some(_), Some(_)) => self.push(char::REPLACEMENT_CHARACTER as u16),
            (None, _) => {}
        }
        if !self.units.is_empty() {
            self.end_line();
        }
        self.ready
    }

    fn push(&mut self, unit: u16) {
        const LF: u16 = b'\n' as u16;
        const CR: u16 = b'\r' as u16;
        let after_cr = std::mem::replace(&mut self.after_cr, unit == CR);
        let unit_length = if self.is_utf16() { 2 } else { 1 };
        match unit {
            LF if after_cr => {}
            LF | CR => self.end_line(),
            _ if self.too_long => {}
            _ if self.units.len() * unit_length < MAX_LINE_LENGTH => self.units.push(unit),
            _ => {
                self.too_long = true;
                self.ready.push(Line { number: self.ended_lines + 1, text: None });
            }
        }
    }

    fn end_line(&mut self) {
        self.ended_lines += 1;
        if !std::mem::take(&mut self.too_long) {
            let text = if self.is_utf16() {
                String::from_utf16_lossy(&self.units)
            } else {
                let bytes: Vec<u8> = self.units.iter().map(|&unit| unit as u8).collect();
                String::from_utf8_lossy(&bytes).into_owned()
            };
            self.ready.push(Line { number: self.ended_lines, text: Some(text) });
        }
        self.units.clear();
    }

    fn is_utf16(&self) -> bool {
        matches!(self.encoding, Some(Encoding::Utf16Le | Encoding::Utf16Be))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::commands::seeded;

    fn split(bytes: &[u8], chunk_length: usize) -> Vec<Line> {
        let mut splitter = LineSplitter::default();
        let mut lines: Vec<Line> =
            bytes.chunks(chunk_length).flat_map(|chunk| splitter.feed(chunk)).collect();
        lines.extend(splitter.finish());
        lines
    }

    fn line(number: u64, text: &str) -> Line {
        Line { number, text: Some(text.to_owned()) }
    }

    #[test]
    fn one_byte_is_a_line() {
        assert_eq!(split(b"7", 1), [line(1, "7")]);
        assert_eq!(split(b"", 1), []);
    }

    #[test]
    fn utf16_that_was_cut_short_is_no_shorter_id() {
        assert_eq!(split(b"1\x002\x003", 8), [line(1, "12\u{fffd}")]);
    }

    #[test]
    fn a_long_line_is_refused_before_its_end_and_the_next_is_read() {
        let mut splitter = LineSplitter::default();
        assert_eq!(splitter.feed(&[b'1'; MAX_LINE_LENGTH]), []);
        assert_eq!(splitter.feed(b"1"), [Line { number: 1, text: None }]);
        assert_eq!(splitter.feed(&[b'1'; 100_000]), []);
        assert_eq!(splitter.units.len(), MAX_LINE_LENGTH);
        assert_eq!(splitter.feed(b"\r\n2\n"), [line(2, "2")]);
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn every_encoding_and_line_end_gives_the_same_lines(
            texts in prop::collection::vec("([ -~]\\PC{0,20})?", 1..8),
            line_end in prop::sample::select(vec!["\n", "\r\n", "\r"]),
            mark in prop::sample::select(vec!["", "\u{feff}"]),
            chunk_length in 1..40usize,
        ) {
            let mut texts = texts;
            texts[0].insert_str(0, mark);
            let whole = texts.join(line_end) + line_end;
            let expected: Vec<Line> = (1..).zip(&texts).map(|(number, text)| line(number, text)).collect();
            let little: Vec<u8> = whole.encode_utf16().flat_map(u16::to_le_bytes).collect();
            let big: Vec<u8> = whole.encode_utf16().flat_map(u16::to_be_bytes).collect();
            for bytes in [whole.as_bytes(), &little, &big] {
                prop_assert_eq!(&split(bytes, chunk_length), &expected);
            }
        }

        #[test]
        fn chunks_never_change_the_lines(bytes: Vec<u8>, chunk_length in 1..9usize) {
            prop_assert_eq!(split(&bytes, chunk_length), split(&bytes, usize::MAX));
        }
    }
}
