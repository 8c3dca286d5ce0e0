//! The little that a package index needs of URLs. They print without their credentials.

use base64::prelude::{BASE64_STANDARD, Engine};
use percent_encoding::percent_decode_str;
use std::{fmt, path::PathBuf};

/// An `http` or `https` URL, or a local path with the scheme `file`.
#[derive(Clone, PartialEq, Eq)]
pub struct Url {
    pub scheme: String,
    credentials: Option<String>,
    /// With its port.
    pub host: String,
    /// With its query. A local one is not percent-encoded.
    path: String,
}

impl Url {
    pub fn parse(text: &str) -> Self {
        let Some((scheme, rest)) = text.split_once("://") else { return Self::local(super::pip::expand_home(text)) };
        let (authority, path) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
        if scheme == "file" {
            return Self::local(decode(path).into());
        }
        let (credentials, host) =
            authority.rsplit_once('@').map_or((None, authority), |(c, host)| (Some(decode(c)), host));
        Self { scheme: scheme.to_lowercase(), credentials, host: host.to_lowercase(), path: path.to_owned() }
    }

    pub fn local(path: PathBuf) -> Self {
        Self { scheme: "file".into(), credentials: None, host: String::new(), path: path.to_string_lossy().into() }
    }

    pub fn as_path(&self) -> Option<PathBuf> {
        (self.scheme == "file").then(|| self.path.clone().into())
    }

    pub fn subfolder(&self, name: &str) -> Self {
        Self { path: format!("{}/{name}/", self.path.trim_end_matches('/')), ..self.clone() }
    }

    /// Resolves a link on this page. Credentials follow it only to the same server.
    pub fn join(&self, link: &str) -> Self {
        let mut url = match link.split_once("://") {
            Some((scheme, _)) if scheme.bytes().all(|byte| byte.is_ascii_alphabetic()) => Self::parse(link),
            _ if link.starts_with("//") => Self::parse(&format!("{}:{link}", self.scheme)),
            _ => {
                let link = if self.scheme == "file" { decode(link) } else { link.to_owned() };
                let mut parts: Vec<&str> = self.path.split('?').next().unwrap_or_default().split('/').collect();
                parts.truncate(if link.starts_with('/') { 0 } else { parts.len().max(2) - 1 });
                for part in link.split('/') {
                    match part {
                        ".." if parts.len() > 1 => drop(parts.pop()),
                        "." | ".." => {}
                        _ => parts.push(part),
                    }
                }
                Self { path: parts.join("/"), ..self.clone() }
            }
        };
        if url.credentials.is_none() && (&url.scheme, &url.host) == (&self.scheme, &self.host) {
            url.credentials = self.credentials.clone();
        }
        url
    }

    pub fn file_name(&self) -> String {
        let name = decode(self.path.split('?').next().unwrap_or_default());
        name.rsplit('/').next().unwrap_or_default().to_owned()
    }

    pub fn authorization(&self) -> Option<String> {
        let credentials = self.credentials.as_ref()?;
        let colon = if credentials.contains(':') { "" } else { ":" };
        Some(format!("Basic {}", BASE64_STANDARD.encode(format!("{credentials}{colon}"))))
    }

    pub fn is_loopback(&self) -> bool {
        let host = without_port(&self.host).trim_matches(['[', ']']);
        host == "localhost" || host.parse().is_ok_and(|address: std::net::IpAddr| address.is_loopback())
    }
}

impl fmt::Display for Url {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.scheme.as_str() {
            "file" => f.write_str(&self.path),
            scheme => write!(f, "{scheme}://{}{}", self.host, self.path),
        }
    }
}

pub fn without_port(host: &str) -> &str {
    host.rsplit_once(':').filter(|(_, port)| !port.contains(']')).map_or(host, |(bare, _)| bare)
}

fn decode(text: &str) -> String {
    percent_decode_str(text).decode_utf8_lossy().into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn links_resolve_and_credentials_stay_with_their_server() {
        let page = Url::parse("https://me:p%40ss@index.test/simple").subfolder("x");
        for (link, whole, authorised) in [
            ("../../files/a.whl", "https://index.test/files/a.whl", true),
            ("/a.whl", "https://index.test/a.whl", true),
            ("a.whl", "https://index.test/simple/x/a.whl", true),
            ("//files.test/a.whl", "https://files.test/a.whl", false),
            ("http://index.test/a.whl", "http://index.test/a.whl", false),
        ] {
            let url = page.join(link);
            assert_eq!((url.to_string().as_str(), url.authorization().is_some()), (whole, authorised));
        }
        assert_eq!(page.authorization().unwrap(), "Basic bWU6cEBzcw==");
    }
}
