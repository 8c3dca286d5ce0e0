//! What a run was asked, from its start until it is accepted or refused.
//!
//! A request enters the manifest only once the tests are built and it is known to be sound. Until then it is kept
//! here with its GPUs, so that a run stopped during the build can be resumed, and a refused run changes nothing.

use super::{Campaign, Request};
use crate::output::stdout;
use kernelgate::internal::base::{Result, files, units::Bytes};
use serde::{Serialize, de::DeserializeOwned};

const REQUEST: &str = "runs/request.json";
const REQUEST_GPUS: &str = "runs/request-gpus.json";
/// The GPUs of the last run that was accepted.
const GPUS: &str = "runs/gpus.json";
const LARGEST_FILE: Bytes = Bytes(256 << 20);

#[derive(Clone, Debug, PartialEq)]
pub struct Intent {
    pub request: Request,
    /// Empty for the usual device.
    pub gpus: Vec<usize>,
}

impl Campaign {
    /// The requests that resuming would run, the latest last.
    pub fn requests(&self) -> Result<Vec<Request>> {
        let intended = self.intent().map(|intent| intent.request);
        Ok(self.manifest()?.unwrap_or_default().requests.into_iter().chain(intended).collect())
    }

    /// The GPUs that resuming would use. Empty for the usual device.
    pub fn gpus(&self) -> Vec<usize> {
        self.read_json(REQUEST_GPUS).or_else(|| self.read_json(GPUS)).unwrap_or_default()
    }

    pub(super) fn intent(&self) -> Option<Intent> {
        Some(Intent { request: self.read_json(REQUEST)?, gpus: self.gpus() })
    }

    pub fn intend(&self, Intent { request, gpus }: &Intent) -> Result<()> {
        self.write_json(REQUEST_GPUS, gpus).and_then(|()| self.write_json(REQUEST, request))
    }

    pub(super) fn forget_intent(&self) -> Result<()> {
        let mut paths = self.folder.iter().flat_map(|folder| [REQUEST, REQUEST_GPUS].map(|name| folder.join(name)));
        paths.try_for_each(|path| files::remove(&path))
    }

    pub(super) fn keep_gpus(&self, gpus: &[usize]) -> Result<()> {
        self.write_json(GPUS, &gpus)
    }

    fn read_json<T: DeserializeOwned>(&self, name: &str) -> Option<T> {
        serde_json::from_slice(&files::read(&self.folder.as_ref()?.join(name), LARGEST_FILE).ok()??).ok()
    }

    fn write_json(&self, name: &str, value: &impl Serialize) -> Result<()> {
        files::write_atomic(&self.make()?.join(name), stdout::json_text(value).as_bytes())
    }
}
