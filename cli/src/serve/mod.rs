//! `snowmint serve`.

#[derive(clap::Args)]
pub struct Args {}

pub fn run(_: Args) -> snowmint::Result<std::process::ExitCode> {
    Err(snowmint::Error::new(snowmint::ErrorKind::InvalidConfig, "this build has no `serve` command."))
}
