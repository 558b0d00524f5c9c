//! `snowmint decode`: shows what is in IDs, given as arguments or as a list on standard input.

mod lines;
mod pasted;

use std::ffi::OsString;
use std::io::{self, IsTerminal, Read};
use std::process::ExitCode;

use snowmint::{Error, ErrorKind, Layout, uid};

use crate::failure::{Failure, Outcome};
use crate::layout_source::LayoutSource;
use crate::output::{self, Format};
use lines::{Line, LineSplitter, MAX_LINE_LENGTH};

const EXAMPLES: &str = "\
The layout is the one given, or else the namespace's. ULIDs, KSUIDs and UUIDs are known by their shape.
A bad line is reported with its number, the rest are still decoded, and the exit status is 1.

Examples:
  snowmint decode 1050118621198921728 --layout twitter
  snowmint decode 01ARYZ6S41TSV4RRFFQ69G5FAV
  snowmint decode --json --registry etcd://127.0.0.1:2379 < ids.csv";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// With none, or with `-`, one a line from standard input
    #[arg(value_name = "ID", allow_negative_numbers = true)]
    ids: Vec<OsString>,
    #[command(flatten)]
    format: Format,
    #[command(flatten)]
    source: LayoutSource,
}

pub fn run(args: Args) -> Outcome {
    args.source.check()?;
    let mut decoder = Decoder {
        source: args.source,
        format: args.format,
        layout: None,
        pending: String::new(),
        header: Header::Possible,
        any_bad: false,
    };
    let read = if args.ids.is_empty() || args.ids == ["-"] {
        decoder.read_list()
    } else {
        decoder.read_arguments(&args.ids)
    };
    match read.and(decoder.flush()) {
        Ok(()) | Err(Failure::ReaderGone) if decoder.any_bad => Ok(ExitCode::FAILURE),
        outcome => outcome.map(|()| ExitCode::SUCCESS),
    }
}

struct Decoder {
    source: LayoutSource,
    format: Format,
    /// Looked up for the first ID that needs it: by then `next | decode` has created its namespace.
    layout: Option<Layout>,
    pending: String,
    header: Header,
    any_bad: bool,
}

enum Header {
    Possible,
    /// A first line of words. What follows tells a header from a list of one bad ID.
    Suspected {
        number: u64,
        text: String,
        error: Error,
    },
    Past,
}

impl Decoder {
    fn read_arguments(&mut self, ids: &[OsString]) -> Result<(), Failure> {
        for id in ids {
            if let Err(error) = self.decode(pasted::unwrap(&id.to_string_lossy()))? {
                self.reject(None, &error)?;
            }
        }
        Ok(())
    }

    fn read_list(&mut self) -> Result<(), Failure> {
        let mut stdin = io::stdin().lock();
        if stdin.is_terminal() {
            output::remark("note", "reading IDs from the terminal, one a line");
        }
        let mut splitter = LineSplitter::default();
        let mut chunk = [0; 16 * 1024];
        loop {
            let length = match stdin.read(&mut chunk) {
                Ok(0) => break,
                Ok(length) => length,
                Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
                Err(error) => return Err(Failure::Io("read standard input", error)),
            };
            splitter.feed(&chunk[..length]).into_iter().try_for_each(|line| self.read_line(line))?;
            // The next read may block for long, as under `tail -f`.
            self.flush()?;
        }
        splitter.finish().into_iter().try_for_each(|line| self.read_line(line))?;
        match std::mem::replace(&mut self.header, Header::Past) {
            Header::Suspected { number, text, error } if !pasted::names_an_id_column(&text) => {
                self.reject(Some(number), &error)
            }
            header => {
                note_if_skipped(&header);
                Ok(())
            }
        }
    }

    fn read_line(&mut self, line: Line) -> Result<(), Failure> {
        let text = line.text.as_deref().map(pasted::unwrap);
        if line.text.as_deref().is_some_and(pasted::holds_no_value) {
            return Ok(());
        }
        let header = std::mem::replace(&mut self.header, Header::Past);
        note_if_skipped(&header);
        let Some(text) = text else {
            let message = format!("longer than {MAX_LINE_LENGTH} bytes; give one ID a line");
            return self.reject(Some(line.number), &Error::new(ErrorKind::InvalidId, message));
        };
        let may_be_header = match header {
            Header::Possible => pasted::could_be_header(text),
            // The line before was a title.
            Header::Suspected { .. } => pasted::could_be_header(text) && pasted::names_an_id_column(text),
            Header::Past => false,
        };
        match self.decode(text)? {
            Ok(()) => {}
            Err(error) if may_be_header => {
                self.header = Header::Suspected { number: line.number, text: text.to_owned(), error };
            }
            Err(error) if text.contains([',', ';', '\t', '|']) => {
                let message = format!("{} Give one ID a line: `cut` picks a column.", error.message());
                self.reject(Some(line.number), &Error::new(error.kind(), message))?;
            }
            Err(error) => self.reject(Some(line.number), &error)?,
        }
        Ok(())
    }

    /// The outer error ends the command; the inner one is about this ID alone.
    fn decode(&mut self, text: &str) -> Result<snowmint::Result<()>, Failure> {
        let row = if uid::looks_like(text) {
            uid::decode(text).map(|parts| self.uid_row(&parts))
        } else {
            match snowmint::parse_id(text) {
                Ok(id) => self.layout()?.decode(id).map(|parts| self.id_row(&parts)),
                Err(error) => Err(error),
            }
        };
        Ok(row.map(|row| self.pending.push_str(&row)))
    }

    fn layout(&mut self) -> snowmint::Result<Layout> {
        match self.layout {
            Some(layout) => Ok(layout),
            None => Ok(*self.layout.insert(self.source.layout()?)),
        }
    }

    fn id_row(&self, parts: &snowmint::Decoded) -> String {
        if self.format.json {
            return output::json_line(parts);
        }
        format!("{}  {}  worker {}  sequence {}\n", parts.id, parts.created_at, parts.worker, parts.sequence)
    }

    fn uid_row(&self, parts: &uid::DecodedUid) -> String {
        match parts.created_at {
            _ if self.format.json => output::json_line(parts),
            Some(time) => format!("{}  {time}  {}\n", parts.id, parts.kind),
            None => format!("{}  -  {}\n", parts.id, parts.kind),
        }
    }

    fn reject(&mut self, line_number: Option<u64>, error: &Error) -> Result<(), Failure> {
        self.any_bad = true;
        // So that a terminal shows rows and errors in their order.
        self.flush()?;
        match line_number {
            Some(number) => {
                output::remark("error", format!("{}: line {number}: {}", error.kind(), error.message()))
            }
            None => output::remark("error", error),
        }
        Ok(())
    }

    fn flush(&mut self) -> Result<(), Failure> {
        output::stream(std::mem::take(&mut self.pending).as_bytes())
    }
}

fn note_if_skipped(header: &Header) {
    if let Header::Suspected { number, text, .. } = header {
        output::remark("note", format!("skipped line {number} as a header: {text:?}"));
    }
}
