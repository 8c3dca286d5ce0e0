//! The user's arguments for nextest, after `--`.

/// nextest takes the union of its filtersets, so ours must be given the user's to narrow them by.
const FILTERSET: [&str; 3] = ["-E", "--filterset", "--filter-expr"];
/// The options that choose its settings, each with a value.
const SETTINGS: [&[&str]; 3] = [&["-P", "--profile"], &["--config-file"], &["--tool-config-file"]];
pub const IGNORE_DEFAULT_FILTER: &str = "--ignore-default-filter";

/// The user's arguments for nextest, with the filtersets set apart.
pub struct NextestArguments<'a> {
    pub filtersets: Vec<&'a str>,
    /// All the others.
    pub rest: Vec<&'a str>,
}

impl<'a> NextestArguments<'a> {
    pub fn new(arguments: &'a [String]) -> Self {
        let (filtersets, rest) = take(arguments.iter().map(String::as_str), &FILTERSET);
        Self { filtersets, rest }
    }

    pub fn gives(&self, flags: &[&str]) -> bool {
        self.rest.iter().any(|given| flags.contains(&given.split('=').next().unwrap_or_default()))
    }

    /// The options by which `nextest list` reads the same settings as `nextest run`.
    pub fn settings(&self) -> Vec<String> {
        let spelt_out = |names: &&[&str]| {
            let (values, _) = take(self.rest.iter().copied(), names);
            values.iter().map(|value| format!("{}={value}", names[names.len() - 1])).collect::<Vec<_>>()
        };
        SETTINGS.iter().flat_map(spelt_out).collect()
    }
}

/// The values of an option that has these names, and the other arguments.
fn take<'a>(mut arguments: impl Iterator<Item = &'a str>, names: &[&str]) -> (Vec<&'a str>, Vec<&'a str>) {
    let (mut values, mut rest) = (Vec::new(), Vec::new());
    while let Some(argument) = arguments.next() {
        let attached = |name: &&str| {
            let value = argument.strip_prefix(name)?;
            value.strip_prefix('=').or((!name.starts_with("--")).then_some(value))
        };
        match if names.contains(&argument) { arguments.next() } else { names.iter().find_map(attached) } {
            Some(value) => values.push(value),
            None => rest.push(argument),
        }
    }
    (values, rest)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_option_is_found_however_it_is_spelt() {
        let typed = "-E a -Eb -E=c --filterset d --filter-expr e --filter-expr=f -Pci --profiler --config-file x -E";
        let typed: Vec<_> = typed.split(' ').map(str::to_owned).collect();
        let arguments = NextestArguments::new(&typed);
        assert_eq!(arguments.filtersets.concat(), "abcdef");
        assert_eq!(arguments.rest, ["-Pci", "--profiler", "--config-file", "x", "-E"]);
        assert_eq!(arguments.settings(), ["--profile=ci", "--config-file=x"]);
    }
}
