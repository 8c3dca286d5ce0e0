//! `cargo kernelgate profile`

use super::{Status, args::DeviceArgs};
use crate::{
    bench::{
        campaign::{
            Campaign, CampaignFolders, Name, Request,
            grid::{self, CellArgs},
            manifest::USUAL_PROFILE,
        },
        profile::{
            cell::ProfileTarget,
            folder,
            record::{FORMAT, Output, Profile},
            terminal,
            tools::{Tools, import},
        },
    },
    install::setup,
    output::stdout,
    project::{suites::Binaries, workspace::Packages},
};
use clap::builder::RangedU64ValueParser;
use kernelgate::internal::{DeviceChoice, DeviceInfo, OpenTask, ProfileInterval};
use kernelgate_core::{
    base::{Error, Result, text::count},
    plan::CaseId,
};
use serde::Serialize;
use std::path::{Path, PathBuf};

/// Show where the time of a case goes: by stage, by kernel, and on the host
///
/// Each cell is verified, timed, and then traced over an interval of its own. Profiles are kept in a campaign's folder,
/// each with a trace that Perfetto opens. It fails if an output is wrong.
#[derive(clap::Args)]
pub struct Args {
    /// The same as --op
    #[arg(value_name = "FILTER")]
    filters: Vec<String>,
    /// The campaign to keep the profiles in. Each replaces the last one of its cell
    #[arg(long, value_name = "NAME", default_value = "profiles")]
    campaign: Name,
    /// These arms: resident, host-fed, graph, variant[:NAME], vendor[:NAME]
    #[arg(long = "arm", value_name = "ARMS", value_delimiter = ',', default_value = "resident")]
    arms: Vec<String>,
    /// Steps in each interval. A step is one run of all the stages [default: 5 to 100, to fill 0.1 s]
    #[arg(long, value_name = "N", value_parser = RangedU64ValueParser::<usize>::new().range(1..=100_000))]
    steps: Option<usize>,
    /// Steps between the first one and the intervals [default: 3]
    #[arg(long, value_name = "N", value_parser = RangedU64ValueParser::<usize>::new().range(..=100_000))]
    warmup: Option<usize>,
    /// Run nothing, and summarise a .sqlite or .nsys-rep of nsys, or a .ncu-rep or CSV of ncu
    #[arg(long, value_name = "FILE", conflicts_with_all = ["CellArgs", "filters", "arms", "steps", "warmup", "nsys", "ncu"])]
    import: Option<PathBuf>,
    /// Keep that summary to the NVTX ranges of this name [default: kernelgate's steps, else the whole file]
    #[arg(long, value_name = "NAME", requires = "import")]
    range: Option<String>,
    /// Build the tests with this cargo profile. Host code that is not optimised would take more than its share
    #[arg(long, value_name = "NAME", default_value = USUAL_PROFILE)]
    cargo_profile: String,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    device: DeviceArgs,
    #[command(flatten)]
    binaries: Binaries,
    #[command(flatten)]
    packages: Packages,
    #[command(flatten)]
    cells: CellArgs,
    #[command(flatten)]
    tools: Tools,
}

/// What `profile --json` prints.
#[derive(Serialize)]
struct Printed<'a> {
    format: u32,
    /// Where the profiles and their files lie.
    folder: &'a Path,
    profiles: &'a [Profile],
}

pub fn run(args: Args) -> Result<Status> {
    let campaign = CampaignFolders::current().named(&args.campaign);
    let profiles = match &args.import {
        Some(path) => {
            let profile = import::profile(path, args.range.as_deref(), &args.tools)?;
            profile.write(campaign.make()?)?;
            args.show(&profile);
            vec![profile]
        }
        None => args.profile_cells(&campaign)?,
    };
    let folder = folder::folder(campaign.make()?);
    match args.json {
        true => stdout::json(&Printed { format: FORMAT, folder: &folder, profiles: &profiles }),
        false => stdout::line(terminal::closing(&profiles, &folder)),
    }
    let outputs: Vec<_> = profiles.iter().filter_map(|it| Some(&it.breakdown.as_ref()?.output)).collect();
    if outputs.iter().any(|output| matches!(output, Output::Wrong(_))) {
        Ok(Status::GateFailed)
    } else if args.import.is_none() && outputs.len() < profiles.len() {
        let (missed, all) = (profiles.len() - outputs.len(), count(profiles.len(), "profile"));
        Err(Error::unavailable(format!("{missed} of {all} did not run")))
    } else {
        Ok(Status::Good)
    }
}

impl Args {
    fn profile_cells(&self, campaign: &Campaign) -> Result<Vec<Profile>> {
        let arms: Vec<_> = self.arms.iter().map(|arm| arm.trim().to_owned()).collect();
        if arms.iter().any(|arm| arm == "cpu") {
            return Err(Error::usage("the CPU arm has no stages or kernels to profile")
                .next("time it with `cargo kernelgate bench --arm cpu`"));
        }
        let (mut request, device) = (Request { arms, ..self.cells.request()? }, self.device.choice()?);
        request.ops.extend(self.filters.iter().cloned());
        request.validate()?;
        if device == DeviceChoice::Emulator {
            return Err(Error::unavailable("not run: a profile needs a GPU, and the emulator's time is no kernel's")
                .next("run it on a machine with one; --import summarises a report of nsys or ncu anywhere"));
        }
        let binaries = Binaries { profile: Some(self.cargo_profile.clone()), ..self.binaries.clone() };
        let mut suites = binaries.suites(&self.packages)?;
        suites.iter_mut().for_each(|suite| suite.variables.extend(self.device.variable()));
        setup::ensure_compilers(&suites)?;
        let plan = grid::expand(&[request], &suites)?;
        plan.notes.iter().for_each(|note| eprintln!("note: {note}"));
        let first = plan.cells.first().ok_or_else(|| Error::usage("no cell is left to profile"))?;
        let gpu: DeviceInfo =
            suites[first.suite].worker(device).ask(&first.op, OpenTask).map_err(|error| error.within("not run"))?;
        let (mut profiles, interval) = (Vec::new(), ProfileInterval { warmup: self.warmup, steps: self.steps });
        for cell in &plan.cells {
            let case = CaseId { op: cell.op.clone(), shape: cell.shape.clone() };
            for arm in &cell.arms {
                let target = ProfileTarget { suite: &suites[cell.suite], device, case: &case, arm, interval };
                let profile = target.profile(&gpu.name, &self.tools, campaign.make()?)?;
                self.show(&profile);
                profiles.push(profile);
            }
        }
        Ok(profiles)
    }

    fn show(&self, profile: &Profile) {
        if !self.json {
            stdout::line(terminal::page(profile));
        }
    }
}
