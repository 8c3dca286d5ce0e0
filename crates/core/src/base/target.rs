//! The exact architecture that machine code is built for.

use super::{Error, Result};
use serde::{Deserialize, Serialize};
use std::{fmt, str::FromStr};

/// `sm_90`, `sm_90a` or `gfx942`. `sm_90a` is not `sm_90`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub enum Target {
    /// `capability` is ten times the major version plus the minor; `suffix` is `a` or `f`.
    Sm { capability: u32, suffix: Option<char> },
    /// What follows `gfx`.
    Gfx(String),
}

impl Target {
    pub const fn sm(capability: u32) -> Self {
        Self::Sm { capability, suffix: None }
    }

    /// The compute capability, for an NVIDIA target.
    pub fn capability(&self) -> Option<u32> {
        match self {
            Self::Sm { capability, .. } => Some(*capability),
            Self::Gfx(_) => None,
        }
    }
}

impl FromStr for Target {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let name = text.trim().to_ascii_lowercase();
        let nvidia = name.strip_prefix("sm_").and_then(|rest| {
            let suffix = rest.chars().last().filter(|last| matches!(last, 'a' | 'f'));
            let digits = &rest[..rest.len() - usize::from(suffix.is_some())];
            let capability = digits.parse().ok().filter(|n| (50..1000).contains(n))?;
            Some(Self::Sm { capability, suffix })
        });
        let amd = name
            .strip_prefix("gfx")
            .filter(|rest| (3..=4).contains(&rest.len()) && rest.bytes().all(|b| b.is_ascii_hexdigit()))
            .map(|rest| Self::Gfx(rest.to_owned()));
        nvidia.or(amd).ok_or_else(|| {
            Error::usage(format!("`{text}` is not an architecture")).next("write one like sm_80, sm_90a or gfx942")
        })
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Sm { capability, suffix: None } => write!(f, "sm_{capability}"),
            Self::Sm { capability, suffix: Some(suffix) } => write!(f, "sm_{capability}{suffix}"),
            Self::Gfx(name) => write!(f, "gfx{name}"),
        }
    }
}

impl From<Target> for String {
    fn from(target: Target) -> Self {
        target.to_string()
    }
}

impl TryFrom<String> for Target {
    type Error = Error;

    fn try_from(text: String) -> Result<Self> {
        text.parse()
    }
}
