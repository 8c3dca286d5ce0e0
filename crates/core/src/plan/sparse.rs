//! Random sparsity patterns.

use super::random::Rng;
use std::collections::BTreeSet;

/// Where a matrix has entries, in compressed sparse row form.
#[derive(Debug)]
pub struct SparsePattern {
    /// Where each row starts in `columns`, and then where the last one ends.
    pub offsets: Vec<i32>,
    /// Each entry's column, ascending within a row.
    pub columns: Vec<i32>,
}

impl SparsePattern {
    /// Rows hold `share` entries on average, and from none to twice as many.
    pub fn draw(rows: usize, cols: usize, share: f64, rng: Rng) -> Self {
        let (mut offsets, mut columns) = (vec![0], Vec::new());
        for row in 0..rows as u64 {
            let draws = rng.fork(row);
            let spread = share.min(cols as f64 - share) * (2.0 * draws.unit(0) - 1.0);
            let entries = ((share + spread + draws.unit(1)) as usize).min(cols);
            // Floyd's algorithm for a random subset.
            let mut chosen = BTreeSet::new();
            for last in (cols - entries) as u64..cols as u64 {
                if !chosen.insert(draws.below(last + 2, last + 1)) {
                    chosen.insert(last);
                }
            }
            columns.extend(chosen.into_iter().map(|column| column as i32));
            offsets.push(columns.len() as i32);
        }
        Self { offsets, columns }
    }
}
