//! Campaigns of made-up rows, for the tests of commands that only read one.

use crate::support::Folder;
use cargo_kernelgate::Synthetic;
use kernelgate_core::base::Result;

impl Folder {
    pub fn synthesize(&self, name: &str, rows: usize) -> Result<()> {
        Synthetic::default().write(&self.path(""), name, 0..rows)
    }
}
