//! pip's settings, from its files and variables, in pip's own order.

use super::location::Location;
use kernelgate_core::base::{Result, files, units::Bytes};
use std::{collections::BTreeMap, env, path::PathBuf, time::Duration};

const DEFAULT_INDEX: &str = "https://pypi.org/simple";
/// A later section overrides an earlier one, whichever file they are in.
const SECTIONS: [&str; 3] = ["global", "install", "download"];

/// The values of pip's settings by name, after its files and `PIP_*` variables have been merged.
#[derive(Debug, Default)]
pub struct Config(BTreeMap<String, String>);

impl Config {
    pub fn load() -> Result<Self> {
        let texts = config_files().into_iter().filter_map(|path| files::read_text(&path, Bytes(1 << 20)).transpose());
        let mut config = Self::parse(&texts.collect::<Result<Vec<_>>>()?);
        for (name, value) in env::vars_os() {
            if let (Some(name), Some(value)) =
                (name.to_str().and_then(|name| name.strip_prefix("PIP_")), value.to_str())
            {
                config.0.extend((!value.is_empty()).then(|| (key(name), value.to_owned())));
            }
        }
        Ok(config)
    }

    fn parse(texts: &[String]) -> Self {
        let entries: Vec<_> = texts.iter().flat_map(|text| ini_entries(text)).collect();
        let of = |wanted| entries.iter().filter(move |(section, ..)| *section == wanted);
        Self(SECTIONS.into_iter().flat_map(of).map(|(_, key, value)| (key.clone(), value.trim().to_owned())).collect())
    }

    fn get(&self, key: &str) -> Option<&str> {
        self.0.get(key).map(String::as_str).filter(|value| !value.is_empty())
    }

    fn list(&self, key: &str) -> impl Iterator<Item = &str> {
        self.get(key).unwrap_or_default().split_whitespace()
    }

    pub fn indexes(&self) -> Vec<&str> {
        if self.get("no-index").is_some_and(|value| ["1", "true", "yes", "on"].contains(&&*value.to_lowercase())) {
            return Vec::new();
        }
        [self.get("index-url").unwrap_or(DEFAULT_INDEX)].into_iter().chain(self.list("extra-index-url")).collect()
    }

    pub fn find_links(&self) -> impl Iterator<Item = &str> {
        self.list("find-links")
    }

    pub fn trusts(&self, url: &Location) -> bool {
        self.list("trusted-host").any(|entry| url.has_host(entry))
    }

    pub fn certificates(&self) -> Option<PathBuf> {
        let named = self.get("cert").map(str::to_owned);
        named.or_else(|| variable(&["REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"])).map(|path| expand_home(&path))
    }

    pub fn proxy(&self, url: &Location) -> Option<String> {
        if let Some(proxy) = self.get("proxy") {
            return Some(proxy.to_owned());
        }
        let exempts = |entry: &str| {
            let domain = entry.trim().trim_start_matches('.');
            domain == "*" || url.has_host(domain) || url.host().ends_with(&format!(".{domain}"))
        };
        if variable(&["no_proxy", "NO_PROXY"]).is_some_and(|list| list.split(',').any(exempts)) {
            return None;
        }
        let own = format!("{}_proxy", url.scheme());
        variable(&[&own, &own.to_uppercase(), "all_proxy", "ALL_PROXY"])
    }

    pub fn timeout(&self) -> Duration {
        let seconds = self.get("timeout").or(self.get("default-timeout")).and_then(|seconds| seconds.parse().ok());
        Duration::from_secs_f64(seconds.filter(|seconds| (0.1..=86_400.0).contains(seconds)).unwrap_or(15.0))
    }

    pub fn retries(&self) -> u32 {
        self.get("retries").and_then(|retries| retries.parse().ok()).unwrap_or(3)
    }
}

fn variable(names: &[&str]) -> Option<String> {
    names.iter().find_map(|name| env::var(name).ok().filter(|value| !value.is_empty()))
}

pub fn expand_home(path: &str) -> PathBuf {
    path.strip_prefix("~/").and_then(|rest| Some(env::home_dir()?.join(rest))).unwrap_or_else(|| path.into())
}

fn key(name: &str) -> String {
    name.trim().trim_start_matches("--").to_lowercase().replace('_', "-")
}

/// The system's, the user's, the virtual environment's, and then the one that `PIP_CONFIG_FILE` names.
fn config_files() -> Vec<PathBuf> {
    let named = variable(&["PIP_CONFIG_FILE"]).map(PathBuf::from);
    if named.as_deref() == Some("/dev/null".as_ref()) {
        return Vec::new();
    }
    let system = variable(&["XDG_CONFIG_DIRS"]).unwrap_or("/etc/xdg".into());
    let mut files: Vec<PathBuf> = env::split_paths(&system).map(|folder| folder.join("pip/pip.conf")).collect();
    files.push("/etc/pip.conf".into());
    if !named.as_ref().is_some_and(|named| named.exists()) {
        files.push(expand_home("~/.pip/pip.conf"));
        files.push(expand_home(&variable(&["XDG_CONFIG_HOME"]).unwrap_or("~/.config".into())).join("pip/pip.conf"));
    }
    files.extend(variable(&["VIRTUAL_ENV"]).map(|folder| PathBuf::from(folder).join("pip.conf")));
    files.extend(named);
    files
}

/// Section, key and value. A line indented further than its key's continues the value.
fn ini_entries(text: &str) -> Vec<(&str, String, String)> {
    let (mut section, mut entries, mut key_indent) = ("", Vec::<(&str, String, String)>::new(), usize::MAX);
    for line in text.lines().filter(|line| !line.trim().is_empty() && !line.trim().starts_with(['#', ';'])) {
        let indent = line.len() - line.trim_start().len();
        if let Some((.., value)) = entries.last_mut().filter(|_| indent > key_indent) {
            *value += &format!(" {}", line.trim());
        } else if let Some(name) = line.trim().strip_prefix('[') {
            (section, key_indent) = (name.split(']').next().unwrap_or(name), usize::MAX);
        } else if let Some((name, value)) = line.split_once(['=', ':']) {
            entries.push((section, key(name), value.to_owned()));
            key_indent = indent;
        }
    }
    entries
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn files_are_read_as_pip_reads_them() {
        let system = "[install]\nindex_url: http://a/simple\n[list]\nno-index = yes";
        let user =
            "[global]\n; note\nindex-url = http://b\nextra-index-url =\n  http://c\n  http://d\ntrusted-host = c d:81";
        let config = Config::parse(&[system.into(), user.into()]);
        assert_eq!(config.indexes(), ["http://a/simple", "http://c", "http://d"]);
        assert_eq!(
            ["c:80", "d:81", "d", "cc"]
                .map(|host| config.trusts(&Location::parse(&format!("https://{host}")).unwrap())),
            [true, true, false, false]
        );
    }
}
