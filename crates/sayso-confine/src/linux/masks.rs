//! Settings files that a command sees with placeholders for their secrets.

use std::collections::{BTreeSet, HashMap};
use std::fs;
use std::path::{Path, PathBuf};

use ring::digest::{SHA1_FOR_LEGACY_USE_ONLY, SHA256, digest};
use sayso::Guard;

use super::launch::Launch;
use super::zones::{Zone, Zones};
use crate::{Error, Project, lists};

const LARGEST_FILE: u64 = 1 << 20;

/// How many folders at each of the two levels below the project's are searched.
const MOST_FOLDERS: usize = 128;

pub struct Mask {
    pub path: PathBuf,
    pub text: String,
}

pub fn is_secret_variable(name: &str, value: &str) -> bool {
    sayso::secrets::is_secret_setting(name, value)
}

/// Most files hold none, and then the store need not be opened.
fn holds_secrets(text: &str) -> bool {
    let mut values = sayso::secrets::Values::default();
    values.add_file(text);
    !values.into_masks().find(text).is_empty()
}

pub fn for_launch(launch: &Launch, zones: &mut Zones) -> Result<Vec<Mask>, Error> {
    let (job, mut masks, mut guard) = (&launch.job, Vec::<Mask>::new(), None);
    let mut git = GitIndexes::default();
    for path in lists::paths("masked").chain(in_project(launch)) {
        if !fs::metadata(&path).is_ok_and(|file| file.is_file() && file.len() <= LARGEST_FILE) {
            continue;
        }
        let (Ok(path), Ok(bytes)) = (path.canonicalize(), fs::read(&path)) else { continue };
        let (text, zone) = (String::from_utf8_lossy(&bytes), zones.zone(&path).1);
        if zone >= Zone::Masked || job.rights.shows(&path) || !holds_secrets(&text) {
            continue;
        }
        if zone == Zone::Project && git.track(&path, &bytes) {
            continue;
        }
        let guard = match &mut guard {
            Some(guard) => guard,
            none => none.insert(Guard::open_at(&job.home)?.for_chosen_tenant()?),
        };
        let masked = guard.mask_secrets_file(&text)?;
        if masked != text {
            zones.add([path.clone()], Zone::Masked);
            masks.push(Mask { path, text: masked });
        }
    }
    if launch.errand.is_some() {
        masks.extend(copies_for_ssh(zones));
    }
    Ok(masks)
}

/// ssh refuses settings that belong neither to root nor to the user, and an ordinary user's namespace knows no root.
fn copies_for_ssh(zones: &mut Zones) -> Vec<Mask> {
    let files = lists::paths("ssh_settings")
        .flat_map(fs::read_dir)
        .flatten()
        .flatten()
        .flat_map(|entry| entry.path().canonicalize());
    let mut files = Vec::from_iter(files.filter(|path| path.to_string_lossy().contains("ssh")));
    files.sort();
    files.dedup();
    let copies =
        Vec::from_iter(files.into_iter().filter_map(|path| Some(Mask { text: fs::read_to_string(&path).ok()?, path })));
    zones.add(copies.iter().map(|copy| copy.path.clone()), Zone::Masked);
    copies
}

fn in_project(launch: &Launch) -> BTreeSet<PathBuf> {
    near_the_top(launch).into_iter().chain(launch.job.rights.settings_files.iter().cloned()).collect()
}

/// A project that is not saved, such as a server's, has not been listed. So this looks where such files are usually kept.
fn near_the_top(launch: &Launch) -> Vec<PathBuf> {
    let mut found = Vec::new();
    let mut search = |folders: &[PathBuf]| {
        let mut below = Vec::new();
        for entry in folders.iter().flat_map(fs::read_dir).flatten().flatten() {
            let name = entry.file_name().to_string_lossy().into_owned();
            if !entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                found.extend((name.starts_with('.') || name.ends_with(".env")).then(|| (name, entry.path())));
            } else if below.len() < MOST_FOLDERS && !name.starts_with('.') && !lists::has("not_obeyed_inside", &name) {
                below.push(entry.path());
            }
        }
        below
    };
    let root = &launch.job.project.root;
    let first_level = search(std::slice::from_ref(root));
    let second_level = search(&first_level);
    if launch.folder != *root {
        search(std::slice::from_ref(&launch.folder));
    }
    let listed = found.into_iter().filter(|(name, _)| lists::has("masked_in_project", name)).map(|(_, path)| path);
    listed.chain(second_level.iter().flat_map(|folder| [".env", ".env.local"].map(|name| folder.join(name)))).collect()
}

/// The index of each repository that was asked about, by its git folder.
#[derive(Default)]
struct GitIndexes(HashMap<PathBuf, Vec<u8>>);

impl GitIndexes {
    /// Whether the repository around `path` tracks this very content. A mask would then hide nothing, and git would commit
    /// its placeholders. A large project has many such fixtures, and to run git for each would hold up every command.
    fn track(&mut self, path: &Path, content: &[u8]) -> bool {
        let Some(folder) = path.ancestors().skip(1).find_map(|folder| Project::at(folder).git_folder()) else {
            return false;
        };
        let index = self.0.entry(folder).or_insert_with_key(|folder| {
            let file = folder.join("index");
            // To read a pipe would never end.
            if file.is_file() { fs::read(file).unwrap_or_default() } else { Vec::new() }
        });
        let blob = [format!("blob {}\0", content.len()).as_bytes(), content].concat();
        let is_listed = |hash| memchr::memmem::find(index, digest(hash, &blob).as_ref()).is_some();
        [&SHA1_FOR_LEGACY_USE_ONLY, &SHA256].into_iter().any(is_listed)
    }
}
