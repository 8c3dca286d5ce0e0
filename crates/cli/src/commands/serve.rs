//! `cargo kernelgate serve`

use super::Status;
use crate::{
    dashboard::{Scope, Server, Site},
    output::stdout,
    project::suites::Binaries,
};
use kernelgate_core::base::Result;
use std::path::PathBuf;

/// Open the dashboard: the last gate run, review, campaigns, history and tuning
#[derive(clap::Args)]
pub struct Args {
    /// The port on 127.0.0.1, or 0 for any free one [default: the first free one from 7878]
    #[arg(long, value_name = "N")]
    port: Option<u16>,
    /// Offer this checkout's tuned tables to compare with, beside those of git's worktrees; may be repeated
    #[arg(long = "checkout", value_name = "DIR")]
    checkouts: Vec<PathBuf>,
    #[command(flatten)]
    scope: Scope,
    #[command(flatten)]
    binaries: Binaries,
    /// Build the tests of runs with this cargo profile [default: release]
    #[arg(long, value_name = "NAME")]
    cargo_profile: Option<String>,
}

pub fn run(args: Args) -> Result<Status> {
    let site = Site::new(args.scope, Binaries { profile: args.cargo_profile, ..args.binaries }, &args.checkouts)?;
    let server = Server::bind(args.port)?;
    stdout::line(server.link());
    eprintln!(
        "Whoever has this link can start runs and accept files as you. Ctrl-C ends the server, and no run.\n\
         From another machine, first: ssh -N -L {0}:127.0.0.1:{0} THIS-HOST",
        server.port
    );
    server.run(site).map(|()| Status::Good)
}
