//! Where a package index, one of its pages or a wheel is.

use base64::prelude::{BASE64_STANDARD, Engine};
use kernelgate_core::base::{Error, Result};
use percent_encoding::percent_decode_str;
use std::{
    fmt,
    path::{Path, PathBuf},
};
use url::{Host, Url};

/// A URL or a local path, since pip takes either. It displays without its credentials, so that no log holds them.
#[derive(Clone, Debug)]
pub struct Location(Url);

impl Location {
    pub fn parse(text: &str) -> Result<Self> {
        if !text.contains("://") {
            return Self::local(&super::pip::expand_home(text));
        }
        Url::parse(text).map(Self).map_err(|error| {
            let without_credentials = text.rsplit('@').next().unwrap_or_default();
            Error::usage(format!("`{without_credentials}` in pip's settings is not a URL: {error}"))
        })
    }

    pub fn local(path: &Path) -> Result<Self> {
        let absolute = std::path::absolute(path).map_err(|error| Error::io("use", path, error))?;
        Ok(Self(Url::from_file_path(absolute).expect("an absolute path has a URL")))
    }

    pub fn as_path(&self) -> Option<PathBuf> {
        self.0.to_file_path().ok().filter(|_| self.scheme() == "file")
    }

    pub fn scheme(&self) -> &str {
        self.0.scheme()
    }

    /// Whether `pattern` is this host. A pattern without a port stands for every port.
    pub fn has_host(&self, pattern: &str) -> bool {
        let with_port = self.0.port_or_known_default().map(|port| format!("{}:{port}", self.host()));
        pattern.eq_ignore_ascii_case(self.host()) || with_port.is_some_and(|own| pattern.eq_ignore_ascii_case(&own))
    }

    pub fn host(&self) -> &str {
        self.0.host_str().unwrap_or_default()
    }

    pub fn is_loopback(&self) -> bool {
        match self.0.host() {
            Some(Host::Ipv4(address)) => address.is_loopback(),
            Some(Host::Ipv6(address)) => address.is_loopback(),
            name => name == Some(Host::Domain("localhost")),
        }
    }

    pub fn subfolder(mut self, name: &str) -> Self {
        if let Ok(mut segments) = self.0.path_segments_mut() {
            segments.pop_if_empty().extend([name, ""]);
        }
        self
    }

    /// Resolves a link on this page, unless it is malformed. Credentials follow it only to the same server.
    pub fn join(&self, link: &str) -> Option<Self> {
        let mut target = Self(self.0.join(link).ok()?);
        if target.authorization().is_none() && target.0.origin() == self.0.origin() {
            target.0.set_username(self.0.username()).and(target.0.set_password(self.0.password())).ok()?;
        }
        Some(target)
    }

    pub fn file_name(&self) -> String {
        decode(self.0.path()).rsplit('/').next().unwrap_or_default().to_owned()
    }

    /// The value of HTTP's `Authorization` header, where the URL holds credentials.
    pub fn authorization(&self) -> Option<String> {
        let credentials = format!("{}:{}", decode(self.0.username()), decode(self.0.password().unwrap_or_default()));
        (credentials != ":").then(|| format!("Basic {}", BASE64_STANDARD.encode(credentials)))
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.as_path() {
            Some(path) => path.display().fmt(f),
            None => write!(f, "{}://{}", self.scheme(), &self.0[url::Position::BeforeHost..url::Position::AfterQuery]),
        }
    }
}

fn decode(text: &str) -> String {
    percent_decode_str(text).decode_utf8_lossy().into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn links_resolve_and_credentials_stay_with_their_server() {
        let page = Location::parse("https://me:p%40ss@index.test/simple").unwrap().subfolder("x");
        for (link, whole, authorised) in [
            ("../../files/a.whl", "https://index.test/files/a.whl", true),
            ("/a.whl", "https://index.test/a.whl", true),
            ("a.whl", "https://index.test/simple/x/a.whl", true),
            ("//files.test/a.whl", "https://files.test/a.whl", false),
            ("http://index.test/a.whl", "http://index.test/a.whl", false),
        ] {
            let url = page.join(link).unwrap();
            assert_eq!((url.to_string().as_str(), url.authorization().is_some()), (whole, authorised));
        }
        assert_eq!(page.authorization().unwrap(), "Basic bWU6cEBzcw==");
    }

    #[test]
    fn a_local_path_keeps_characters_that_a_url_would_encode() {
        let page = Location::parse("/wheels #1/100%").unwrap().subfolder("x");
        assert_eq!(page.join("../a%2Bb.whl").unwrap().as_path().unwrap(), Path::new("/wheels #1/100%/a+b.whl"));
    }

    #[test]
    fn a_malformed_address_is_refused_without_its_password() {
        let error = Location::parse("https://me:secret@index.test:port/simple").unwrap_err().to_string();
        assert!(error.contains("index.test:port") && !error.contains("secret"), "{error}");
    }
}
