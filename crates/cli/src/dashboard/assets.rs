//! The scripts and styles under `web/`, built into the program as they are.

macro_rules! files {
    ($folder:literal: $($name:literal)*) => {
        &[$(($name, include_str!(concat!("web/", $folder, "/", $name)))),*]
    };
}

const SCRIPTS: &[(&str, &str)] = files!(
    "scripts": "main.js" "server.js" "page.js" "patch.js" "forms.js" "actions.js" "drafts.js" "messages.js"
    "figures.js" "tuning.js"
);
const STYLES: &[(&str, &str)] =
    files!("styles": "theme.css" "shell.css" "widgets.css" "forms.css" "gate.css" "review.css" "tuning.css");

pub fn script(name: &str) -> Option<&'static str> {
    SCRIPTS.iter().find(|(known, _)| *known == name).map(|(_, text)| *text)
}

/// Every rule is nested in the dashboard's own element, so that a fragment leaves the page around it alone.
pub fn style() -> String {
    let rules: String = STYLES.iter().map(|(_, text)| *text).collect();
    format!(".kernelgate {{\n{rules}}}\n")
}
