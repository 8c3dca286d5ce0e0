//! Looks up the tuned kernel for a shape, in the tables that `cargo kernelgate tune` writes.
//!
//! A table belongs to one op on one device model. This crate needs neither kernelgate nor CUDA.
//!
//! ```
//! use kernelgate_table::{Point, Table};
//!
//! // In a program: include_str!("../tuning/sgemm/nvidia-h100-80gb-hbm3.toml")
//! let table: Table = r#"
//!     format = 1
//!     op = "sgemm"
//!     device = "NVIDIA H100 80GB HBM3"
//!     cells = [
//!         { shape = "m=64 n=64", pick = "family=direct side=8" },
//!         { shape = "m=2048 n=2048", pick = "family=tiled tile=128" },
//!     ]
//! "#
//! .parse()?;
//!
//! let shape = Point::new().with_size("m", 1000).with_size("n", 1500);
//! assert!(table.exact(&shape).is_none());
//! let pick = table.nearest(&shape).expect("the table has these axes");
//! assert_eq!((pick.choice("family"), pick.size("tile")), (Some("tiled"), Some(128)));
//! # Ok::<(), kernelgate_table::Error>(())
//! ```

#![forbid(unsafe_code)]
#![warn(missing_docs)]

mod point;
mod table;

pub use point::Point;
pub use table::Table;

/// Why a table or a point cannot be read.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error(String);

impl std::fmt::Display for Error {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Error {}
