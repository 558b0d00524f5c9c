//! What a client process is asked to do.

use std::time::Duration;

use serde::{Deserialize, Serialize};

/// Where a client gets its values.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Source {
    /// A generator of its own.
    Generator,
    /// The process-wide generator.
    Global,
    /// The counter of this name.
    Counter(String),
}

impl Source {
    /// The counter `orders`.
    pub fn orders() -> Self {
        Self::Counter("orders".to_owned())
    }
}

/// A point at which a client can be made to wait.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Gate {
    /// Before it touches the registry.
    BeforeOpening,
    /// With its source open.
    BeforeMinting,
}

/// Children that a client forks while it mints.
///
/// Each child stays until it has read one byte of the client's input, then closes its source and exits.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Forks {
    /// How many values the client takes just before each fork, so that the child inherits a live run.
    pub after: u64,
    /// How many children.
    pub children: usize,
    /// How many values each of them asks for.
    pub calls: u64,
    /// The time between two forks.
    pub pause: Duration,
}

/// A client's whole task. It closes its source and exits when its input ends.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Job {
    /// Snowmint's settings, by name. A later one wins.
    pub settings: Vec<(String, String)>,
    /// Where the values come from.
    pub source: Source,
    /// How many threads share the source.
    pub threads: usize,
    /// The time between the starts of a thread's calls.
    pub pace: Duration,
    /// How many values a call asks for.
    pub batch: usize,
    /// How many calls a thread makes, if there is a limit. They are made even if the input has ended.
    pub calls: Option<u64>,
    /// Where to wait for a byte of input, so that many clients can go on together.
    pub gate: Option<Gate>,
    /// Whether to try again when the open fails, instead of exiting.
    pub persistent: bool,
    /// Children to fork while the threads mint.
    pub forks: Option<Forks>,
}

impl Job {
    /// One thread that mints an ID every 4 ms until it is stopped.
    pub fn on(registry: impl ToString) -> Self {
        Self {
            settings: vec![("registry".to_owned(), registry.to_string())],
            source: Source::Generator,
            threads: 1,
            pace: Duration::from_millis(4),
            batch: 1,
            calls: None,
            gate: None,
            persistent: false,
            forks: None,
        }
    }

    /// This job with one more setting.
    #[must_use]
    pub fn with(&self, name: &str, value: impl ToString) -> Self {
        let mut job = self.clone();
        job.settings.push((name.to_owned(), value.to_string()));
        job
    }

    /// The settings, as Snowmint takes them.
    pub fn to_settings(&self) -> snowmint::Settings {
        let mut settings = snowmint::Settings::new();
        for (name, value) in &self.settings {
            settings.set(name, value.as_str()).expect("a known setting");
        }
        settings
    }
}
