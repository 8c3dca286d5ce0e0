//! The parts of a chart: a page, axes, series, grids of cells and legends. They know nothing of kernels.

mod axis;
mod frame;
mod heatmap;
mod legend;
pub mod number;
mod page;
mod ramp;
mod series;
mod style;

pub use axis::{Axis, extent};
pub use frame::Frame;
pub use heatmap::{Cell, Heatmap};
pub use legend::{Key, Swatch};
pub use page::Page;
pub use ramp::Ramp;
pub use series::{DataPoint, Series};
pub use style::Style;
