//! `cargo kernelgate export`

use super::Status;
use crate::{
    dashboard::{Form, Scope, Site, export},
    output::stdout,
    project::suites::Binaries,
};
use kernelgate_core::base::{Error, Result, files, text::count, units::Bytes};
use std::path::PathBuf;

/// Write the dashboard as one read-only HTML file, which needs no server, script or network
#[derive(clap::Args)]
pub struct Args {
    /// The file to write, or - for standard output [default: dashboard.html in target/kernelgate]
    #[arg(long, short, value_name = "FILE")]
    out: Option<PathBuf>,
    /// Write one element to put into another page, with no <html>, <head> or <body>
    #[arg(long)]
    fragment: bool,
    #[command(flatten)]
    scope: Scope,
}

pub fn run(args: Args) -> Result<Status> {
    let site = Site::new(args.scope, Binaries::default(), &[])?;
    let path = args.out.unwrap_or_else(|| site.package.output_folder().join("dashboard.html"));
    if path.is_dir() {
        return Err(Error::usage(format!("{} is a folder", path.display())).next("name a file in it with --out"));
    }
    let copy = export(&site, if args.fragment { Form::Fragment } else { Form::Document });
    let markup = copy.html.markup();
    if path.as_os_str() == "-" {
        stdout::line(markup.trim_end());
    } else {
        files::write_atomic(&path, markup.as_bytes())?;
        stdout::line(format!(
            "wrote {}: {}, {}",
            path.display(),
            count(copy.pages, "page"),
            Bytes(markup.len() as u64)
        ));
    }
    copy.errors.iter().for_each(|error| eprintln!("warning: a page shows an error: {error}"));
    Ok(Status::Good)
}
