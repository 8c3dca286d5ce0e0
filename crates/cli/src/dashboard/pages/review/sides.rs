//! Two texts side by side, with equal lines level.

use crate::dashboard::html::{Html, each, html};
use kernelgate_core::base::text::count;

/// Equal lines that are shown around one that differs.
const CONTEXT: usize = 3;
const MAX_ROWS: usize = 400;
/// Past this many pairs of lines, they are set level as they come.
const MAX_PAIRS: usize = 1 << 20;

/// A line of the old text and the line of the new text beside it. Either may be absent.
type Row<'a> = (Option<&'a str>, Option<&'a str>);

pub fn side_by_side(old: &str, new: &str) -> Html {
    let rows = level(&old.lines().collect::<Vec<_>>(), &new.lines().collect::<Vec<_>>());
    let differs = |at: usize| rows.get(at).is_some_and(|(old, new)| old != new);
    let is_shown = |at: &usize| (at.saturating_sub(CONTEXT)..=at + CONTEXT).any(differs);
    let gap = |lines: usize| html!("<tr><td colspan='2'>{} left out</td></tr>", count(lines, "line")).when(lines > 0);
    let mut next = 0;
    let body = each((0..rows.len()).filter(is_shown).take(MAX_ROWS), |at| {
        let [old, new] = match rows[at] {
            (old, new) if old == new => [old, new].map(|line| each(line, Html::text)),
            (old, new) => [each(old, |it| html!("<del>{}</del>", it)), each(new, |it| html!("<ins>{}</ins>", it))],
        };
        html!("{}<tr><td>{}</td><td>{}</td></tr>", gap(at - std::mem::replace(&mut next, at + 1)), old, new)
    });
    html!(
        "<div class='sides card' role='group' aria-label='Old beside new' tabindex='0'><table><thead><tr>\
         <th scope='col'>Accepted</th><th scope='col'>Pending</th></tr></thead><tbody>{}{}</tbody></table></div>",
        body,
        gap(rows.len() - next)
    )
}

/// By the longest common subsequence.
fn level<'a>(old: &[&'a str], new: &[&'a str]) -> Vec<Row<'a>> {
    let as_they_come = |old: &[&'a str], new: &[&'a str]| -> Vec<Row<'a>> {
        (0..old.len().max(new.len())).map(|at| (old.get(at).copied(), new.get(at).copied())).collect()
    };
    if old.len().saturating_mul(new.len()) > MAX_PAIRS {
        return as_they_come(old, new);
    }
    let mut common = vec![vec![0u32; new.len() + 1]; old.len() + 1];
    for i in (0..old.len()).rev() {
        for j in (0..new.len()).rev() {
            common[i][j] =
                if old[i] == new[j] { common[i + 1][j + 1] + 1 } else { common[i + 1][j].max(common[i][j + 1]) };
        }
    }
    let (mut rows, mut done, (mut i, mut j)) = (Vec::new(), (0, 0), (0, 0));
    while i < old.len() && j < new.len() {
        if old[i] == new[j] {
            (i, j) = (i + 1, j + 1);
            rows.extend(as_they_come(&old[done.0..i - 1], &new[done.1..j - 1]));
            rows.push((Some(old[i - 1]), Some(new[j - 1])));
            done = (i, j);
        } else if common[i + 1][j] >= common[i][j + 1] {
            i += 1;
        } else {
            j += 1;
        }
    }
    rows.extend(as_they_come(&old[done.0..], &new[done.1..]));
    rows
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn equal_lines_stay_level_around_what_changed() {
        let rows = level(&["a", "b", "c", "d"], &["a", "B", "B2", "c"]);
        let rows: Vec<_> =
            rows.iter().map(|(old, new)| format!("{}|{}", old.unwrap_or(""), new.unwrap_or(""))).collect();
        assert_eq!(rows, ["a|a", "b|B", "|B2", "c|c", "d|"]);
    }

    #[test]
    fn lines_far_from_a_change_are_counted() {
        let old: String = (0..20).map(|n| format!("line {n}\n")).collect();
        let shown = side_by_side(&old, &old.replace("line 10", "<ten>"));
        let parts = ["7 lines left out", "<del>line 10</del>", "<ins>&lt;ten&gt;</ins>", "6 lines left out"];
        assert!(parts.iter().all(|part| shown.markup().contains(part)), "{}", shown.markup());
    }
}
