//! Numbers, as short as a label needs them.

const PREFIXES: [(f64, &str); 6] = [(1e18, "E"), (1e15, "P"), (1e12, "T"), (1e9, "G"), (1e6, "M"), (1e3, "k")];

/// Three digits at most, as in `0.042`, `3.10` and `12.3k`. From 1000 to 9999 all four are kept.
pub fn short(value: f64) -> String {
    let rounded: f64 = format!("{value:.2e}").parse().unwrap_or(value);
    match rounded {
        0.0 => "0".to_owned(),
        ..1e-3 | 1e21.. => format!("{value:.1e}"),
        ..1e-2 => format!("{value:.4}"),
        ..1e-1 => format!("{value:.3}"),
        ..10.0 => format!("{value:.2}"),
        ..100.0 => format!("{value:.1}"),
        ..1e4 => format!("{value:.0}"),
        _ => {
            let (size, prefix) = PREFIXES.into_iter().find(|(size, _)| rounded >= *size).unwrap_or((1.0, ""));
            short(rounded / size) + prefix
        }
    }
}

/// Formats a value that a unit follows, where a prefix would read badly.
pub fn rounded(value: f64) -> String {
    if (1e3..1e9).contains(&value) { format!("{value:.0}") } else { short(value) }
}

/// The unit that suits a time, and how many microseconds it has.
pub fn time_unit(micros: f64) -> (&'static str, f64) {
    [("s", 1e6), ("ms", 1e3)].into_iter().find(|(_, size)| micros >= *size).unwrap_or(("µs", 1.0))
}

/// A round value on an axis that reaches to `top`.
pub fn tick(value: f64, top: f64) -> String {
    let exact = |value: f64| format!("{value:.9e}").parse::<f64>().unwrap_or(value);
    match PREFIXES.into_iter().find(|(size, _)| top >= 1e6 && exact(value) >= *size) {
        _ if value != 0.0 && !(1e-4..1e21).contains(&exact(value).abs()) => format!("{:e}", exact(value)),
        Some((size, prefix)) => format!("{}{prefix}", exact(value / size)),
        None => exact(value).to_string(),
    }
}

/// Sizes in full, or as powers where all of them are powers and some are long.
pub fn sizes(sizes: &[usize]) -> Vec<String> {
    let are_powers = |base: usize| sizes.iter().all(|&size| size > 0 && base.pow(size.ilog(base)) == size);
    let base = [2, 10].into_iter().find(|&base| are_powers(base) && sizes.iter().any(|&size| size >= 100_000));
    let power = |base: usize, size: usize| {
        let raised = |digit: u8| ['⁰', '¹', '²', '³', '⁴', '⁵', '⁶', '⁷', '⁸', '⁹'][usize::from(digit - b'0')];
        format!("{base}{}", String::from_iter(size.ilog(base).to_string().bytes().map(raised)))
    };
    sizes.iter().map(|&size| base.map_or(size.to_string(), |base| power(base, size))).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_stay_short_where_they_round_up() {
        let values = [0.0, 0.00002, 0.0421, 0.999, 9.996, 99.96, 4321.4, 9999.0, 12_345.0, 999_999.0, 3.2e12];
        let want = ["0", "2.0e-5", "0.042", "1.00", "10.0", "100", "4321", "10.0k", "12.3k", "1.00M", "3.20T"];
        assert_eq!(values.map(short), want);
        assert_eq!([tick(0.1 + 0.2, 1.0), tick(2e4, 5e4), tick(2e4, 1e7)], ["0.3", "20000", "20k"]);
        assert_eq!(sizes(&[1024, 1 << 20]), ["2¹⁰", "2²⁰"]);
        assert_eq!(sizes(&[0, 1 << 20]), ["0", "1048576"]);
    }
}
