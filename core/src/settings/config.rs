//! Settings after parsing.

use std::ops::RangeInclusive;
use std::sync::Arc;
use std::time::Duration;

use super::{Location, Settings};
use crate::clock::SystemClock;
use crate::error::quoted;
use crate::{Clock, Error, Id, Layout, Namespace, Reclaim, Result, Timestamp, parse_duration};

const MAX_LANES: u64 = 4096;

pub(crate) struct Config {
    pub(crate) location: Location,
    pub(crate) name: String,
    pub(crate) namespace: NamespaceSettings,
    pub(crate) worker: WorkerChoice,
    pub(crate) lanes: usize,
    pub(crate) max_wait: Duration,
    pub(crate) on_clock_back: OnClockBack,
    pub(crate) max_lag: Duration,
    pub(crate) open_timeout: Duration,
    pub(crate) registry_timeout: Duration,
    pub(crate) spread: bool,
    pub(crate) clock: Arc<dyn Clock>,
    pub(crate) uses_system_clock: bool,
    /// Where tokens, nonces and choices come from. The simulation puts a seeded source here.
    pub(crate) random: Arc<dyn Fn() -> u64 + Send + Sync>,
}

/// The namespace settings that were given, to create a namespace with or to check one against.
pub(crate) struct NamespaceSettings {
    pub(crate) layout: LayoutSettings,
    pub(crate) workers: Option<Workers>,
    pub(crate) max_window: Option<Duration>,
    pub(crate) max_clock_skew: Option<Duration>,
    pub(crate) reclaim: Option<Reclaim>,
    pub(crate) above: Option<Id>,
}

pub(crate) struct LayoutSettings {
    bits: Option<Layout>,
    epoch: Option<Timestamp>,
    tick: Option<Duration>,
}

#[derive(Clone, Copy)]
pub(crate) enum Workers {
    Range { first: u64, last: u64 },
    Region { number: u64, of: u64 },
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum WorkerChoice {
    Automatic,
    Number(u64),
    /// An offset into the namespace's range.
    Ordinal(u64),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum OnClockBack {
    Wait,
    Logical,
}

impl Config {
    pub(crate) fn read(settings: &Settings) -> Result<Self> {
        let duration = |name, default_ms| {
            Ok::<_, Error>(settings.read(name, parse_duration)?.unwrap_or(Duration::from_millis(default_ms)))
        };
        let policies = [("wait", OnClockBack::Wait), ("logical", OnClockBack::Logical)];
        let config = Self {
            location: match &settings.store {
                Some(store) => Location::Supplied(Arc::clone(store)),
                None => settings.read("registry", Location::parse)?.map_or_else(Location::unnamed, Ok)?,
            },
            name: settings.read("namespace", check_name)?.unwrap_or_else(|| "default".to_owned()),
            namespace: NamespaceSettings::read(settings)?,
            worker: settings.read("worker", parse_worker)?.unwrap_or(WorkerChoice::Automatic),
            lanes: settings.read("lanes", |text| number(text, 1..=MAX_LANES))?.unwrap_or(1) as usize,
            max_wait: duration("max_wait", 100)?,
            on_clock_back: settings
                .read("on_clock_back", |text| keyword(text, &policies))?
                .unwrap_or(OnClockBack::Wait),
            max_lag: duration("max_lag", 6 * 3_600_000)?,
            open_timeout: duration("open_timeout", 20_000)?,
            registry_timeout: duration("registry_timeout", 2000)?,
            spread: settings.read("spread", parse_switch)?.unwrap_or(false),
            clock: settings.clock.clone().unwrap_or_else(|| Arc::new(SystemClock)),
            uses_system_clock: settings.clock.is_none(),
            // Straight from the system each time, so that a forked child never shares its parent's.
            random: Arc::new(|| getrandom::u64().expect("the system's random source failed")),
        };
        if config.registry_timeout < Duration::from_millis(1) {
            return Err(Error::config("`registry_timeout` is invalid: it must be at least 1ms."));
        }
        if config.worker != WorkerChoice::Automatic && config.lanes > 1 {
            return Err(Error::config("a pinned `worker` is one lane. Leave out `worker` or `lanes`."));
        }
        Ok(config)
    }

    /// The worker that this generator is pinned to, if any.
    pub(crate) fn pinned_worker(&self, namespace: &Namespace) -> Option<u64> {
        match self.worker {
            WorkerChoice::Automatic => None,
            WorkerChoice::Number(number) => Some(number),
            WorkerChoice::Ordinal(offset) => Some(namespace.workers.start().saturating_add(offset)),
        }
    }

    /// Refuses generator settings that can't work in `namespace`.
    pub(crate) fn check_against(&self, namespace: &Namespace) -> Result<()> {
        let (layout, lanes) = (&namespace.layout, self.lanes);
        let workers = format!("the workers {}-{}", namespace.workers.start(), namespace.workers.end());
        let problem = match self.pinned_worker(namespace) {
            Some(worker) if !namespace.workers.contains(&worker) => {
                format!("`worker` is {worker}, but the namespace has {workers}")
            }
            _ if lanes as u64 > namespace.worker_count() => {
                format!("`lanes` is {lanes}, but the namespace has only {workers}")
            }
            _ if layout.worker_is_lowest() && (lanes > 1 || self.spread) => {
                format!("`lanes` and `spread` need the worker above the sequence, and {layout} has it below")
            }
            _ => return Ok(()),
        };
        Err(Error::config(format!("{problem}.")))
    }

    /// A random number below `bound`, which is not 0.
    pub(crate) fn random_below(&self, bound: u64) -> u64 {
        ((u128::from((self.random)()) * u128::from(bound)) >> 64) as u64
    }

    /// 128 random bits, in hexadecimal.
    pub(crate) fn random_token(&self) -> String {
        format!("{:016x}{:016x}", (self.random)(), (self.random)())
    }

    /// `base`, and up to a quarter more, so that a fleet doesn't act in step.
    pub(crate) fn jitter(&self, base: Duration) -> Duration {
        base + base * self.random_below(256) as u32 / 1024
    }

    pub(crate) fn now(&self) -> Timestamp {
        self.clock.now().into()
    }
}

impl NamespaceSettings {
    fn read(settings: &Settings) -> Result<Self> {
        let range = settings.read("worker_range", parse_range)?;
        let region = settings.read("region", parse_region)?;
        let is_argument = |name| settings.given.contains_key(name);
        let workers = match (range, region) {
            (Some(_), Some(_)) if is_argument("worker_range") == is_argument("region") => {
                return Err(Error::config("`worker_range` and `region` say the same thing. Give only one."));
            }
            (_, Some(region)) if is_argument("region") => Some(region),
            _ => range.or(region),
        };
        let whole_ms = |text: &str| parse_duration(text).map(|d| Duration::from_millis(d.as_millis() as u64));
        let policies = [("auto", Reclaim::Auto), ("manual", Reclaim::Manual)];
        Ok(Self {
            layout: LayoutSettings::read(settings)?,
            workers,
            max_window: settings.read("max_window", whole_ms)?,
            max_clock_skew: settings.read("max_clock_skew", whole_ms)?,
            reclaim: settings.read("reclaim", |text| keyword(text, &policies))?,
            above: settings.read("above", str::parse)?,
        })
    }
}

impl LayoutSettings {
    pub(super) fn read(settings: &Settings) -> Result<Self> {
        let bits = settings.read("layout", str::parse::<Layout>)?;
        let argument = settings.given.get("layout");
        // A foreign preset and a `Layout` value bring an epoch and a tick; bits alone don't.
        let whole = argument.and_then(|value| value.layout).or(bits.filter(Layout::is_foreign));
        let beats_variable =
            |name| whole.is_some() && argument.is_some() && !settings.given.contains_key(name);
        let parse_tick = |text: &str| Ok(Layout::default().with_tick(parse_duration(text)?)?.tick());
        let epoch = settings.read("epoch", parse_epoch)?.filter(|_| !beats_variable("epoch"));
        let tick = settings.read("tick", parse_tick)?.filter(|_| !beats_variable("tick"));
        Ok(Self {
            bits,
            epoch: epoch.or(whole.map(|layout| layout.epoch())),
            tick: tick.or(whole.map(|layout| layout.tick())),
        })
    }

    /// What was given, with the rest taken from `base`.
    pub(crate) fn over(&self, base: Layout) -> Result<Layout> {
        let bits = self.bits.unwrap_or(base);
        bits.with_epoch(self.epoch.unwrap_or(base.epoch())).with_tick(self.tick.unwrap_or(base.tick()))
    }
}

impl Workers {
    pub(crate) fn within(self, layout: &Layout) -> Result<RangeInclusive<u64>> {
        let total = layout.workers();
        let too_few =
            |what: String| Error::config(format!("{what}, but {layout} has the workers 0-{}.", total - 1));
        match self {
            Self::Range { first, last } if last < total => Ok(first..=last),
            Self::Range { first, last } => Err(too_few(format!("`worker_range` is {first}-{last}"))),
            Self::Region { number, of } if of <= total => {
                let boundary = |index| (u128::from(index) * u128::from(total)).div_ceil(of.into()) as u64;
                Ok(boundary(number - 1)..=boundary(number) - 1)
            }
            Self::Region { of, .. } => Err(too_few(format!("`region` is one of {of}"))),
        }
    }
}

/// Checks the name of a namespace or a counter, which becomes part of a key and of a path.
pub(crate) fn check_name(name: &str) -> Result<String> {
    let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"_-.".contains(&byte);
    if (1..=64).contains(&name.len()) && name.bytes().all(is_allowed) && !name.starts_with(['.', '-']) {
        return Ok(name.to_owned());
    }
    let allowed =
        "A name has 1 to 64 ASCII letters, digits, `_`, `-` or `.`, and starts with neither `-` nor `.`.";
    Err(Error::config(format!("{} can't be a name. {allowed}", quoted(name))))
}

fn expected(text: &str, what: &str) -> Error {
    Error::config(format!("{} is not {what}.", quoted(text)))
}

pub(crate) fn number(text: &str, allowed: RangeInclusive<u64>) -> Result<u64> {
    text.parse().ok().filter(|number| allowed.contains(number)).ok_or_else(|| {
        expected(text, &format!("a whole number from {} to {}", allowed.start(), allowed.end()))
    })
}

fn keyword<T: Copy>(text: &str, choices: &[(&str, T)]) -> Result<T> {
    let found = choices.iter().find(|(word, _)| word.eq_ignore_ascii_case(text));
    found.map(|(_, value)| *value).ok_or_else(|| {
        let words: Vec<_> = choices.iter().map(|(word, _)| *word).collect();
        expected(text, &format!("one of {}", words.join(", ")))
    })
}

fn parse_switch(text: &str) -> Result<bool> {
    let on = ["true", "on", "yes", "1"].map(|word| (word, true));
    let off = ["false", "off", "no", "0"].map(|word| (word, false));
    keyword(text, &[on, off].concat())
}

fn parse_worker(text: &str) -> Result<WorkerChoice> {
    match text.to_ascii_lowercase().as_str() {
        "auto" | "automatic" => Ok(WorkerChoice::Automatic),
        "ordinal" => {
            let host = crate::registry::host_name();
            let ordinal = host.split('.').next().and_then(|pod| pod.rsplit_once('-')?.1.parse().ok());
            let wanted = "a StatefulSet's host name, such as web-3, which `ordinal` needs";
            ordinal.map(WorkerChoice::Ordinal).ok_or_else(|| expected(&host, wanted))
        }
        _ => text
            .parse()
            .map(WorkerChoice::Number)
            .map_err(|_| expected(text, "a worker's number or `ordinal`")),
    }
}

fn number_pair(text: &str, separator: char) -> Option<(u64, u64)> {
    let (left, right) = text.split_once(separator)?;
    Some((left.trim().parse().ok()?, right.trim().parse().ok()?))
}

fn parse_range(text: &str) -> Result<Workers> {
    match number_pair(text, '-') {
        Some((first, last)) if first <= last => Ok(Workers::Range { first, last }),
        _ => Err(expected(text, "a range from a first to a last worker, such as 512-1023")),
    }
}

fn parse_region(text: &str) -> Result<Workers> {
    match number_pair(text, '/') {
        Some((number, of)) if (1..=of).contains(&number) => Ok(Workers::Region { number, of }),
        _ => Err(expected(text, "a region's number, from 1, and the count of regions, such as 1/3")),
    }
}

/// Other libraries state their epochs in Unix milliseconds. A short number is more likely a year or seconds.
fn parse_epoch(text: &str) -> Result<Timestamp> {
    match text.parse::<i64>() {
        Ok(ms) if ms == 0 || ms >= 100_000_000_000 => Timestamp::from_unix_ms(ms),
        Ok(_) => Err(expected(text, "a date such as 2026-01-01, or Unix milliseconds such as 1767225600000")),
        Err(_) => text.parse(),
    }
}
