//! What commands print: text reports, tables and dates.

pub mod clock;
pub mod escape;
pub mod stdout;
pub mod table;
pub mod text_report;
