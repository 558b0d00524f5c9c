//! `snowmint bounds`: turns a range of time into a range of IDs, for a query or a partition.

use std::process::ExitCode;

use snowmint::Timestamp;

use crate::failure::Outcome;
use crate::layout_source::LayoutSource;
use crate::output::{self, Format};

const EXAMPLES: &str = "\
A time is RFC 3339, with a space for the T if you like, or a plain date, which is its midnight in UTC.

Examples:
  snowmint bounds 2026-03-01 2026-03-31T23:59:59.999Z
  snowmint bounds 2016-04-30T11:18:25.796Z --layout discord --json";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The first instant
    from: String,
    /// The last instant, which is included [default: FROM]
    to: Option<String>,
    #[command(flatten)]
    format: Format,
    #[command(flatten)]
    source: LayoutSource,
}

pub fn run(args: Args) -> Outcome {
    let last = args.to.as_ref().unwrap_or(&args.from).trim();
    let (from, to): (Timestamp, Timestamp) = (args.from.parse()?, last.parse()?);
    let bounds = args.source.layout()?.bounds(from, to)?;
    if to.to_string().strip_prefix(last) == Some("T00:00:00.000Z") {
        output::remark(
            "note",
            format!("the range ends as {last} begins. To take in that day, end it at {last}T23:59:59.999Z"),
        );
    }
    args.format.print(&bounds, || format!("min  {}\nmax  {}\n", bounds.min, bounds.max))?;
    Ok(ExitCode::SUCCESS)
}
