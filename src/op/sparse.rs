//! Inputs that hold a random sparse matrix.

use super::{argument::Buffer, case::Case, fill::Fill};
use crate::plan::{random::Rng, sparse::SparsePattern};

/// Where a sparse matrix has entries, in compressed sparse row form. Made by [`Case::csr`].
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Csr {
    /// Where each row starts in `columns`, and then where the last one ends.
    pub offsets: Buffer<i32>,
    /// Each entry's column, ascending within a row.
    pub columns: Buffer<i32>,
    /// The number of entries: the length to give the matrix's values.
    pub nonzeros: usize,
}

impl Case {
    /// Two inputs, `name.offsets` and `name.columns`, that place about `density` (0 to 1) of a matrix's entries.
    ///
    /// Rows hold from none to twice their share, since empty and uneven rows are what sparse kernels get wrong.
    pub fn csr(&self, name: &str, [rows, cols]: [usize; 2], density: f64) -> Csr {
        let share = density * cols as f64;
        let fits = (0.0..=1.0).contains(&density) && (rows as f64 * share).max(rows.max(cols) as f64) < 1e9;
        if !fits {
            self.report_error(format!("`{name}` needs a density from 0 to 1, and under 10⁹ rows, columns and entries"));
        }
        let rng = Rng::new(&self.id, name, self.seed);
        let SparsePattern { offsets, columns } = SparsePattern::draw(if fits { rows } else { 0 }, cols, share, rng);
        Csr {
            offsets: self.input(format!("{name}.offsets"), offsets.len(), Fill::elements(&offsets)),
            columns: self.input(format!("{name}.columns"), columns.len(), Fill::elements(&columns)),
            nonzeros: columns.len(),
        }
    }
}
