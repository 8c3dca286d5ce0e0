//! The request of a run, from the run's start until it is accepted or refused.
//!
//! A request enters the manifest only once the tests are built and it is known to be sound. Until then it is kept
//! here with its GPUs, so that a run stopped during the build can be resumed, and a refused run changes nothing.

use super::{Campaign, Request};
use crate::output::stdout;
use kernelgate_core::base::{Result, files, units::Bytes};
use serde::{Deserialize, Serialize, de::DeserializeOwned};

const FORMAT: u32 = 2;
const REQUEST: &str = "runs/request.json";
/// The GPUs of the last run that was accepted.
const GPUS: &str = "runs/gpus.json";
const LARGEST_FILE: Bytes = Bytes(256 << 20);

/// A request that is not in the manifest yet, with the GPUs that it is to run on.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PendingRequest {
    pub request: Request,
    /// Empty for the usual device.
    pub gpus: Vec<usize>,
}

/// What `runs/request.json` holds.
#[derive(Serialize, Deserialize)]
#[serde(untagged)]
enum RequestFile {
    Versioned {
        format: u32,
        #[serde(flatten)]
        pending_request: PendingRequest,
    },
    /// Format 1 is the bare request, whose GPUs are in `runs/gpus.json`.
    Bare(Request),
}

impl Campaign {
    /// The requests that resuming would run, the latest last.
    pub fn requests(&self) -> Result<Vec<Request>> {
        let pending = self.pending_request().map(|pending_request| pending_request.request);
        Ok(self.manifest()?.unwrap_or_default().requests.into_iter().chain(pending).collect())
    }

    /// The GPUs that resuming would use. Empty for the usual device.
    pub fn gpus(&self) -> Vec<usize> {
        self.pending_request().map_or_else(|| self.last_gpus(), |pending_request| pending_request.gpus)
    }

    pub(super) fn pending_request(&self) -> Option<PendingRequest> {
        match self.read_json(REQUEST)? {
            RequestFile::Versioned { format, pending_request } => (format <= FORMAT).then_some(pending_request),
            RequestFile::Bare(request) => Some(PendingRequest { request, gpus: self.last_gpus() }),
        }
    }

    pub fn save_pending_request(&self, pending_request: &PendingRequest) -> Result<()> {
        self.write_json(REQUEST, &RequestFile::Versioned { format: FORMAT, pending_request: pending_request.clone() })
    }

    pub(super) fn remove_pending_request(&self) -> Result<()> {
        self.folder.iter().try_for_each(|folder| files::remove(&folder.join(REQUEST)))
    }

    pub(super) fn keep_gpus(&self, gpus: &[usize]) -> Result<()> {
        self.write_json(GPUS, &gpus)
    }

    fn last_gpus(&self) -> Vec<usize> {
        self.read_json(GPUS).unwrap_or_default()
    }

    fn read_json<T: DeserializeOwned>(&self, name: &str) -> Option<T> {
        serde_json::from_slice(&files::read(&self.folder.as_ref()?.join(name), LARGEST_FILE).ok()??).ok()
    }

    fn write_json(&self, name: &str, value: &impl Serialize) -> Result<()> {
        files::write_atomic(&self.make()?.join(name), stdout::json_text(value).as_bytes())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pending_request_of_each_format_is_resumed_on_its_gpus() {
        let samples = [
            (include_str!("../../../../../tests/formats/request-1.json"), vec![3]),
            (include_str!("../../../../../tests/formats/request-2.json"), vec![0, 1]),
        ];
        for (sample, gpus) in samples {
            let folder = tempfile::tempdir().unwrap();
            let campaign = Campaign::in_folder(folder.path());
            campaign.keep_gpus(&[3]).unwrap();
            std::fs::write(folder.path().join(REQUEST), sample).unwrap();
            let pending_request = campaign.pending_request().unwrap();
            assert_eq!(
                pending_request.request,
                Request { ops: vec!["softmax".to_owned()], mem_gib: Some(0.5), ..Request::default() }
            );
            assert_eq!(campaign.gpus(), gpus);
            campaign.save_pending_request(&pending_request).unwrap();
            assert_eq!(campaign.pending_request(), Some(pending_request));
            campaign.remove_pending_request().unwrap();
            assert_eq!(campaign.gpus(), [3]);
        }
    }
}
