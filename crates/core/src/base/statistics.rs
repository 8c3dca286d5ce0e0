//! The median, which mismatches, benchmarks and reports share.

/// The middle value, or halfway between the middle two. `None` if there are no values.
pub fn median(values: impl IntoIterator<Item = f64>) -> Option<f64> {
    middle_pair(values.into_iter().collect()).map(|[lower, upper]| lower.midpoint(upper))
}

/// The middle value, or the larger of the middle two, for a caller that must show a value that occurred.
pub fn upper_median(values: impl IntoIterator<Item = f64>) -> Option<f64> {
    middle_pair(values.into_iter().collect()).map(|[_, upper]| upper)
}

/// The two middle values. An odd number of values gives its one middle value twice.
fn middle_pair(mut values: Vec<f64>) -> Option<[f64; 2]> {
    values.sort_unstable_by(f64::total_cmp);
    Some([values[values.len().checked_sub(1)? / 2], values[values.len() / 2]])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_two_medians_differ_only_for_an_even_count() {
        assert_eq!((median([9.0, 1.0, 4.0]), upper_median([9.0, 1.0, 4.0])), (Some(4.0), Some(4.0)));
        assert_eq!((median([9.0, 1.0, 4.0, 2.0]), upper_median([9.0, 1.0, 4.0, 2.0])), (Some(3.0), Some(4.0)));
        assert_eq!((median([]), upper_median([])), (None, None));
    }
}
