//! Settings files that a command sees with placeholders for their secrets.

use std::fs;
use std::path::{Path, PathBuf};

use sayso::Guard;

use super::launch::Launch;
use super::zones::{Zone, Zones};
use crate::{Error, lists};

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
    for path in lists::paths("masked").chain(in_project(launch)) {
        if !fs::metadata(&path).is_ok_and(|file| file.is_file() && file.len() <= LARGEST_FILE) {
            continue;
        }
        let (Ok(path), Ok(bytes)) = (path.canonicalize(), fs::read(&path)) else { continue };
        let (text, zone) = (String::from_utf8_lossy(&bytes), zones.zone(&path).1);
        if zone >= Zone::Masked || job.rights.shows(&path) || !holds_secrets(&text) {
            continue;
        }
        let guard = match &mut guard {
            Some(guard) => guard,
            none => none.insert(Guard::open_at(&job.home)?.for_chosen_tenant()?),
        };
        let masked = guard.mask_secrets_file(&text)?;
        if masked != text && !(zone == Zone::Project && is_in_git(launch, zones, &path, &bytes)) {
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

/// Those near the top of the project, and the deeper ones that git does not track.
fn in_project(launch: &Launch) -> Vec<PathBuf> {
    let (project, mut found) = (&launch.job.project, near_the_top(launch));
    let deeper = Vec::from_iter(launch.job.rights.settings_files.iter().filter(|path| !found.contains(path)));
    if !deeper.is_empty() {
        // A large project has many fixtures, and to ask git about each would hold up every command.
        let index = git_index(launch);
        let is_tracked = |path: &Path| path.strip_prefix(&project.root).is_ok_and(|path| is_listed(&index, path));
        found.extend(deeper.into_iter().filter(|path| !is_tracked(path)).cloned());
    }
    found
}

fn git_index(launch: &Launch) -> Vec<u8> {
    launch.job.project.git_folder().and_then(|folder| fs::read(folder.join("index")).ok()).unwrap_or_default()
}

/// In git's `index`, a path follows its length and ends with a zero.
fn is_listed(index: &[u8], path: &Path) -> bool {
    let path = path.as_os_str().as_encoded_bytes();
    memchr::memmem::find(index, &[&(path.len() as u16).to_be_bytes(), path, b"\0"].concat()).is_some()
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

/// Whether git holds this very content. A mask would then hide nothing, and git would commit its placeholders.
fn is_in_git(launch: &Launch, zones: &Zones, path: &Path, content: &[u8]) -> bool {
    let (root, git) = (&launch.job.project.root, zones.git());
    let name = [path.file_name().unwrap_or_default().as_encoded_bytes(), b"\0"].concat();
    if memchr::memmem::find(&git_index(launch), &name).is_none() {
        return false;
    }
    let blob = git.run(root, &["hash-object", "--no-filters", "--stdin"], content);
    blob.is_some_and(|blob| git.run(root, &["cat-file", "-e", blob.trim()], b"").is_some())
}
