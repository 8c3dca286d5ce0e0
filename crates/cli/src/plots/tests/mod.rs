//! What figures show, read back from their marks as a reader would.

mod awkward;
mod campaigns;
mod files;
mod reader;
mod records;
mod rows;
