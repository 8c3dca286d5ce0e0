//! The compiler flags that change floating-point results.

use crate::{plan::Source, project::settings::CompilerSettings};
use std::collections::BTreeSet;

const MARKS: [&str; 8] =
    ["fast_math", "fast-math", "ftz", "prec-div", "prec-sqrt", "fmad", "fp-contract", "flush-denormals"];
const CLANGS: [&str; 4] = ["ffast", "ffp", "fgpu", "fno"];

/// Those that any of these sources is built with, sorted.
pub(crate) fn float_flags<'a>(
    settings: &'a CompilerSettings,
    sources: impl Iterator<Item = &'a Source>,
) -> Vec<String> {
    let mut found = BTreeSet::new();
    for source in sources {
        let mut words = settings.flags.iter().chain(&source.flags).flat_map(|flag| flag.split_whitespace()).peekable();
        while let Some(word) = words.next() {
            let is_a_name = ["-D", "-I", "-U"].iter().any(|start| word.starts_with(start));
            if word.starts_with('-') && !is_a_name && MARKS.iter().any(|mark| word.contains(mark)) {
                let value = words.next_if(|next| matches!(*next, "true" | "false"));
                let name = word.trim_start_matches('-');
                // nvcc takes one dash or two for its own flags, and clang's have one.
                let dashes = if CLANGS.iter().any(|start| name.starts_with(start)) { "-" } else { "--" };
                found.insert(format!("{dashes}{name}{}", value.map_or(String::new(), |value| format!("={value}"))));
            }
        }
    }
    found.into_iter().collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::project::settings::Settings;

    #[test]
    fn each_has_one_spelling_and_the_others_are_left_out() {
        let settings = CompilerSettings { flags: vec!["-use_fast_math".into()], ..Settings::default().compiler };
        let flags = ["-O3", "-Dftz=1", "--use_fast_math", "-fmad", "false", "--ftz=true", "-ffast-math"];
        let source = Source { flags: flags.map(str::to_owned).into(), ..Source::default() };
        let found = float_flags(&settings, [&source].into_iter());
        assert_eq!(found, ["--fmad=false", "--ftz=true", "--use_fast_math", "-ffast-math"]);
    }
}
