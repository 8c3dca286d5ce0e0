//! A campaign: the folder that `bench` fills, and that comparisons, figures and the dashboard read.
//!
//! `grid` turns a request into cells, `run` measures them, and `table` reads the rows.

mod counts;
pub mod expected_build;
mod folder;
mod folders;
pub mod grid;
pub mod launch;
pub mod live;
pub mod manifest;
pub mod merge;
mod pending_request;
pub mod reruns;
pub mod row;
mod rows;
pub mod run;
pub mod staleness;
pub mod synthetic;
pub mod table;

pub use counts::RowCounts;
pub use folder::{Campaign, Name};
pub use folders::CampaignFolders;
pub use grid::Request;
pub use manifest::Manifest;
pub use pending_request::PendingRequest;
pub use rows::Rows;
