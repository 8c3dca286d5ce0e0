//! Finds a wheel in pip's folders and indexes, whose pages are lists of links (PEP 503).

use super::{
    fetch::Client,
    location::Location,
    wheels::{Requirement, known_checksum},
};
use crate::output::escape::unescape;
use kernelgate_core::base::{Error, Result, text};
use std::{env::consts, fs};

/// A file that a package index or a folder of wheels lists.
pub struct Link {
    pub url: Location,
    pub file_name: String,
    /// Only a local file may lack one.
    pub sha256: Option<String>,
    yanked: bool,
}

pub fn find(client: &Client, requirement: &Requirement) -> Result<Link> {
    let (mut tried, mut unreachable) = (String::new(), false);
    for place in places(client, &requirement.project) {
        let (links, place) = match place.and_then(|place| Ok((links_at(client, &place)?, place))) {
            Ok(found) => found,
            Err(error) => {
                (tried, unreachable) = (format!("{tried}\n  {}", error.cause), true);
                continue;
            }
        };
        let wheels_found = wheels_of(&requirement.project, links);
        tried += &format!("\n  {place} has {}", text::list(wheels_found.iter().rev().map(|(version, _)| version), 12));
        let ranked = wheels_found
            .into_iter()
            .filter_map(|(version, link)| Some((rank(requirement, &version, link.yanked)?, link)));
        match ranked.min_by(|(one, _), (other, _)| one.cmp(other)) {
            Some((_, link)) if link.can_be_trusted() => return Ok(link),
            Some(_) => tried += ", but gives no sha256 checksum",
            None => {}
        }
    }
    let next = match unreachable {
        true => {
            "check the network and pip's index-url, proxy and cert; offline, set PIP_FIND_LINKS to a folder of the wheels"
        }
        false => "pin a compiler.version that the index has, or install that toolkit and set CUDA_HOME",
    };
    let Requirement { project, version, .. } = requirement;
    Err(Error::unavailable(format!(
        "found no wheel of {project} for version {version} on {} Linux:{tried}",
        consts::ARCH
    ))
    .next(next))
}

/// A project's wheels with their versions, from the first place that has any.
pub fn offers(client: &Client, project: &str) -> Vec<(String, Link)> {
    let at = |place: Location| {
        let mut wheels = wheels_of(project, links_at(client, &place).ok()?);
        wheels.retain(|(_, link)| link.can_be_trusted());
        Some(wheels).filter(|wheels| !wheels.is_empty())
    };
    places(client, project).into_iter().flatten().find_map(at).unwrap_or_default()
}

fn places(client: &Client, project: &str) -> Vec<Result<Location>> {
    let indexes = client.config.indexes().into_iter().map(|index| Ok(Location::parse(index)?.subfolder(project)));
    client.config.find_links().map(Location::parse).chain(indexes).collect()
}

fn wheels_of(project: &str, links: Vec<Link>) -> Vec<(String, Link)> {
    links.into_iter().filter_map(|link| Some((link.version(project)?, link))).collect()
}

/// A version's numbers, without an ending such as `post1`.
pub fn numbers(version: &str) -> Vec<u32> {
    version.split('.').map_while(|part| part.parse().ok()).collect()
}

/// How well a version serves, if it does at all; the least is best.
fn rank(requirement: &Requirement, version: &str, yanked: bool) -> Option<impl Ord + use<>> {
    let (has, wanted) = (numbers(version), numbers(&requirement.version));
    let distance = match (&has[..], &wanted[..]) {
        _ if requirement.exact => has.starts_with(&wanted).then_some((0, false))?,
        _ if yanked => return None,
        // Of two equally near, the later is better.
        (&[major, minor, patch], &[.., own]) if wanted.starts_with(&[major, minor]) => {
            (patch.abs_diff(own), patch < own)
        }
        // CCCL's wheel is CUDA's major version, CCCL's own three numbers and a build. CCCL 3.4 came with CUDA 13.4.
        (&[major, _, minor, _, _], _) if wanted.starts_with(&[major, minor]) => (0, false),
        _ => return None,
    };
    Some((distance, has, !version.contains(".post")))
}

impl Link {
    fn new(url: Location, published: Option<&str>, yanked: bool) -> Self {
        let file_name = url.file_name();
        Self { sha256: known_checksum(&file_name).or(published).map(str::to_lowercase), url, file_name, yanked }
    }

    fn can_be_trusted(&self) -> bool {
        self.sha256.is_some() || self.url.as_path().is_some()
    }

    /// Its version, if it is the project's wheel for this machine.
    fn version(&self, wanted: &str) -> Option<String> {
        let parts: Vec<&str> = self.file_name.strip_suffix(".whl")?.split('-').collect();
        let [project, version, .., platform] = parts[..] else { return None };
        let fits = platform == "any" || (platform.contains("linux") && platform.ends_with(consts::ARCH));
        (fits && project.replace('_', "-").eq_ignore_ascii_case(wanted)).then(|| version.to_owned())
    }
}

fn links_at(client: &Client, place: &Location) -> Result<Vec<Link>> {
    let Some(path) = place.as_path() else {
        return Ok(client.page(place)?.map(|(base, html)| anchors(&base, &html)).unwrap_or_default());
    };
    let page = if path.is_dir() { path.join("index.html") } else { path.clone() };
    let mut links = anchors(&Location::local(&page)?, &fs::read_to_string(page).unwrap_or_default());
    let files = fs::read_dir(path).into_iter().flatten().flatten();
    links.extend(files.flat_map(|file| Location::local(&file.path())).map(|url| Link::new(url, None, false)));
    Ok(links)
}

fn anchors(page: &Location, html: &str) -> Vec<Link> {
    let anchor = |tag: &str| {
        let value = tag.strip_prefix(['a', 'A'])?.split_once("href=")?.1;
        let href = unescape(value.trim_start_matches(['"', '\'']).split(['"', '\'', ' ', '>']).next()?);
        let (target, fragment) = href.split_once('#').unwrap_or((&href, ""));
        Some(Link::new(page.join(target)?, fragment.strip_prefix("sha256="), tag.contains("data-yanked")))
    };
    html.split('<').filter_map(anchor).collect()
}
