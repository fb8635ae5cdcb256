//! A dataset on the Hugging Face hub, asked for as `huggingface_hub` asks.

use std::collections::BTreeMap;
use std::sync::Arc;

use patchlens_formats::{Blob, Child, Error, Result, Source, children_among, escaped};
use serde::Deserialize;
use url::Url;

use crate::client::{Client, refusal};
use crate::file::Files;
use crate::{Listener, setting};

/// A page lists a thousand files, and a repository holds a hundred thousand or so.
const MAX_PAGES: usize = 10_000;

pub(crate) struct Repository {
    name: String,
    /// What messages call the folder that keys start at, and its URL. Both end with `/`.
    shown: String,
    folder: String,
    /// Each file's size, and a hash of its contents' hash.
    listed: BTreeMap<String, [u64; 2]>,
    files: Arc<Files>,
}

#[derive(Deserialize)]
struct Entry {
    r#type: String,
    path: String,
    #[serde(default)]
    size: u64,
    #[serde(default)]
    oid: String,
}

/// As `hf auth login` leaves it, unless the environment has one.
fn token() -> Option<String> {
    let home = || setting("HF_HOME").map(Into::into).or_else(|| Some(crate::cache_home()?.join("huggingface")));
    let saved = || {
        std::fs::read_to_string(setting("HF_TOKEN_PATH").map(Into::into).or_else(|| Some(home()?.join("token")))?).ok()
    };
    setting("HF_TOKEN")
        .or_else(|| setting("HUGGING_FACE_HUB_TOKEN"))
        .or_else(saved)
        .map(|token| token.trim().into())
        .filter(|token: &String| !token.is_empty())
}

/// The repository, the revision and the path of `datasets/OWNER/NAME[@REVISION][/PATH]`.
fn parse(rest: &str) -> Option<(String, String, String)> {
    let (owner, rest) = rest.strip_prefix("datasets/")?.split_once('/')?;
    let (name, rest) = rest.split_at(rest.find(['@', '/']).unwrap_or(rest.len()));
    let mut parts = rest.trim_start_matches('@').split('/').filter(|part| !part.is_empty());
    let len = match rest.strip_prefix('@') {
        Some(rest) if rest.starts_with("refs/pr/") || rest.starts_with("refs/convert/") => 3,
        Some(_) => 1,
        None => 0,
    };
    let revision = Some(Vec::from_iter(parts.by_ref().take(len)).join("/").replace("%2F", "/"))
        .filter(|revision| !revision.is_empty());
    let is_name = |name: &&str| name.bytes().any(|byte| byte != b'.') && escaped(name) == **name;
    let repository = format!("{}/{}", Some(owner).filter(is_name)?, Some(name).filter(is_name)?);
    Some((repository, revision.unwrap_or("main".into()), Vec::from_iter(parts).join("/")))
}

/// The next page, from `Link: <URL>; rel="next"`.
fn next_page(link: &str) -> Option<&str> {
    link.split('<')
        .filter_map(|link| link.split_once('>'))
        .find(|(_, relation)| relation.contains("\"next\""))
        .map(|(url, _)| url)
}

impl Repository {
    pub(crate) fn open(place: &str, rest: &str, listener: Listener) -> Result<Self> {
        let (repository, revision, path) = parse(rest)
            .ok_or_else(|| Error::unsupported(place, "expected hf://datasets/OWNER/NAME[@REVISION][/PATH]"))?;
        let endpoint = setting("HF_ENDPOINT").unwrap_or("https://huggingface.co".into());
        let origin = Url::parse(&endpoint)
            .map_err(|cause| Error::unsupported("HF_ENDPOINT", format!("this is no URL: {cause}")))?
            .origin();
        let (endpoint, revision) = (endpoint.trim_end_matches('/'), escaped(&revision).replace('/', "%2F"));
        let files = Files::new(Client::new(token().map(|token| (origin, token)), listener));

        // The path may be a file's, so it is the folder above that is listed.
        let (above, last) = path.split_at(path.rfind('/').map_or(0, |slash| slash + 1));
        let within = Some(above.trim_end_matches('/'))
            .filter(|above| !above.is_empty())
            .map_or_else(String::new, |above| format!("/{}", escaped(above).replace('/', "%2F")));
        let (mut page, mut all) = (
            Some(format!("{endpoint}/api/datasets/{repository}/tree/{revision}{within}?recursive=true&expand=false")),
            BTreeMap::new(),
        );
        for _ in 0..MAX_PAGES {
            let Some(url) = page else { break };
            let answer = files.client.get(place, &url, None)?;
            if answer.status != 200 {
                return Err(refusal(place, &answer));
            }
            let entries: Vec<Entry> = serde_json::from_slice(&answer.body)
                .map_err(|cause| Error::unreachable(place, format!("the hub's listing makes no sense: {cause}")))?;
            let stamped = |entry: Entry| (entry.path, [entry.size, xxhash_rust::xxh3::xxh3_64(entry.oid.as_bytes())]);
            all.extend(entries.into_iter().filter(|entry| entry.r#type == "file").map(stamped));
            page =
                answer.header("link").and_then(next_page).and_then(|next| answer.url.join(next).ok()).map(String::from);
        }

        // As on a disk, a file comes with those beside it that differ only in their extension.
        let is_file = all.contains_key(&path);
        let top = if is_file || path.is_empty() { above.to_owned() } else { format!("{path}/") };
        let stem = |name: &str| name.rsplit_once('.').map_or(name, |(stem, _)| stem).to_owned();
        let wanted = |(key, stamp): (String, _)| {
            Some((
                key.strip_prefix(&top)
                    .filter(|key| !is_file || stem(key) == stem(last) || *key == "dataset.toml")?
                    .to_owned(),
                stamp,
            ))
        };
        let listed: BTreeMap<_, _> = all.into_iter().filter_map(wanted).collect();
        if listed.is_empty() {
            return Err(Error::Missing { place: place.into() });
        }
        let name = place.trim_end_matches('/').to_owned();
        let shown = if is_file { name.strip_suffix(last).unwrap_or(&name).to_owned() } else { format!("{name}/") };
        Ok(Self {
            name,
            shown,
            folder: format!("{endpoint}/datasets/{repository}/resolve/{revision}/{}", escaped(&top)),
            listed,
            files,
        })
    }
}

impl Source for Repository {
    fn name(&self) -> String {
        self.name.clone()
    }

    fn children(&self, folder: &str) -> Result<Vec<Child>> {
        Ok(children_among(&self.listed, folder, |[size_bytes, _]| *size_bytes))
    }

    fn open(&self, key: &str) -> Result<Arc<dyn Blob>> {
        let place = format!("{}{key}", self.shown);
        let stamp = *self.listed.get(key).ok_or_else(|| Error::Missing { place: place.clone() })?;
        Ok(self.files.open(format!("{}{}", self.folder, escaped(key)), Some((place, stamp))))
    }
}
