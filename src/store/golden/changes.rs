//! A golden in words, for its reviewer.

use super::{Author, Golden, Output, Values, diff::GoldenDiff, drift::OutputDrift};
use crate::base::text::{count, indent};

impl Golden {
    /// How `new` differs from `self`, with no tolerance. An entry may span lines.
    pub fn changes(&self, new: &Self) -> Vec<String> {
        let mut changes = Vec::from_iter(self.inputs_against(new.generator, new.inputs).map(|why| why.to_string()));
        for output in &new.outputs {
            let Output { name, diagnostic, .. } = output;
            let old = match self.counterpart(name, output.shape(), output.from) {
                Ok(old) => old,
                Err(change) => {
                    let change = OutputDrift { name: name.clone(), diagnostic: *diagnostic, change };
                    changes.push(format!("{change}\n{}", indent(&output.outline(), 2)));
                    continue;
                }
            };
            if old.diagnostic != *diagnostic {
                changes
                    .push(format!("{name}: it is now {}", if *diagnostic { "diagnostic, not gated" } else { "gated" }));
            }
            match (GoldenDiff::between(old, output), &old.values, &output.values) {
                (Some(diff), ..) => changes.push(format!("{name}: {}", indent(&diff.to_string(), 2).trim_start())),
                (None, Values::Packed { digest: old, .. }, Values::Packed { digest: new, .. }) if old != new => {
                    changes.push(format!("{name}: its bytes changed"));
                }
                _ => {}
            }
        }
        let removed = self.removed(|name| new.outputs.iter().any(|output| output.name == name));
        changes.extend(removed.map(|change| change.to_string()));
        changes
    }

    pub(in crate::store) fn outline(&self) -> Vec<String> {
        self.outputs.iter().map(|output| format!("{}: {}", output.name, output.outline())).collect()
    }
}

impl Output {
    fn outline(&self) -> String {
        let from = match self.from {
            Author::Reference => "from the reference",
            Author::Kernel => "from the kernel, with no reference to check it",
        };
        let stored = match &self.values {
            Values::Summary { samples, blocks, .. } => {
                format!("as {} and {}", count(samples.len(), "sample"), count(blocks.len(), "block"))
            }
            Values::Whole(_) | Values::Packed { .. } => "whole".to_owned(),
        };
        let diagnostic = if self.diagnostic { ", diagnostic" } else { "" };
        let mut text = format!("{} {from}, stored {stored}{diagnostic}", self.shape());
        let finite = || self.known().map(|(_, number)| number).filter(|number| number.value().is_finite());
        let least = finite().min_by(|a, b| a.value().total_cmp(&b.value()));
        let most = finite().max_by(|a, b| a.value().total_cmp(&b.value()));
        if let Some((least, most)) = least.zip(most) {
            let first: Vec<_> = self.known().take(2).map(|(_, n)| n.shortened(self.element).to_string()).collect();
            let [least, most] = [least, most].map(|number| number.shortened(self.element));
            text += &format!("\n  starts {}; stored values lie from {least} to {most}", first.join(", "));
        }
        match self.known().count() - finite().count() {
            0 => text,
            special => format!("{text}\n  NaN or infinite: {}", count(special, "stored value")),
        }
    }
}
