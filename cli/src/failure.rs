//! How a command ends when it can't do its job.

use std::process::ExitCode;
use std::{fmt, io};

use crate::output;

const USAGE_STATUS: u8 = 2;

pub type Outcome = Result<ExitCode, Failure>;

#[derive(Debug)]
pub enum Failure {
    Snowmint(snowmint::Error),
    /// What could not be done, and why.
    Io(&'static str, io::Error),
    /// The reader of standard output has gone, as `head` does once it has enough.
    ReaderGone,
}

impl Failure {
    /// Tells the user, and gives the exit status.
    pub fn report(&self) -> ExitCode {
        if let Self::ReaderGone = self {
            return ExitCode::SUCCESS;
        }
        output::remark("error", self);
        ExitCode::FAILURE
    }
}

impl From<snowmint::Error> for Failure {
    fn from(error: snowmint::Error) -> Self {
        Self::Snowmint(error)
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Snowmint(error) => error.fmt(f),
            Self::Io(action, error) => write!(f, "Io: can't {action}: {error}"),
            Self::ReaderGone => f.write_str("Io: standard output is closed"),
        }
    }
}

/// Prints what clap has to say in place of running a command: help, the version, or a usage error.
pub fn explain_usage(refusal: &clap::Error) -> Outcome {
    if !refusal.use_stderr() {
        refusal.print().map_err(output::write_failure)?;
        return Ok(ExitCode::SUCCESS);
    }
    // Clap quotes a misplaced argument, which may be a registry's URL with its password.
    let mut text = refusal.render().to_string();
    for argument in std::env::args_os() {
        if let Some((_, address)) = argument.to_string_lossy().split_once("://") {
            text = text.replace(&format!("://{address}"), "://...");
        }
    }
    output::to_stderr(&text);
    Ok(ExitCode::from(USAGE_STATUS))
}
