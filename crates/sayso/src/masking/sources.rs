//! Where the user's own secrets are kept: the environment, credential files and the project's `.env`.

use std::collections::VecDeque;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant, SystemTime};

use sayso_secrets::{Masks, Values, is_env_file};

use crate::machine::{project_of, read_small_file};

const CREDENTIAL_FILES: &str = include_str!("../../data/credential-files.txt");
/// A change to a file is noticed at once, and a new file in the home folder after this long.
const FRESH_FOR: Duration = Duration::from_secs(5);
const MOST_NAMED: usize = 32;

/// The secrets as they were last gathered.
#[derive(Default)]
pub(crate) struct Sources(Mutex<State>);

#[derive(Default)]
struct State {
    /// Files of settings that calls have named, wherever they lie.
    named: VecDeque<PathBuf>,
    gathered: Option<Arc<Gathered>>,
}

struct Gathered {
    folder: PathBuf,
    at: Instant,
    /// When each file that was read, and each folder that was listed, had last changed.
    stamps: Vec<(PathBuf, Option<SystemTime>)>,
    masks: Arc<Masks>,
}

impl Sources {
    /// Finds the secrets of someone who works in `folder`.
    pub fn masks(&self, folder: &Path) -> Arc<Masks> {
        let earlier = self.0.lock().unwrap_or_else(PoisonError::into_inner).gathered.clone();
        if let Some(earlier) = earlier.filter(|earlier| earlier.holds_for(folder)) {
            return earlier.masks.clone();
        }
        let mut state = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let gathered = Arc::new(gather(folder, &state.named));
        state.gathered.insert(gathered).masks.clone()
    }

    /// The secrets as they are known, without a look at any file.
    pub fn latest(&self) -> Option<Arc<Masks>> {
        Some(self.0.lock().unwrap_or_else(PoisonError::into_inner).gathered.as_ref()?.masks.clone())
    }

    /// Takes secrets from `file` too.
    pub fn add(&self, file: PathBuf) {
        let mut state = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if !state.named.contains(&file) {
            state.named.push_front(file);
            state.named.truncate(MOST_NAMED);
            state.gathered = None;
        }
    }
}

impl Gathered {
    fn holds_for(&self, folder: &Path) -> bool {
        self.folder == folder
            && self.at.elapsed() < FRESH_FOR
            && self.stamps.iter().all(|(path, stamp)| modified(path) == *stamp)
    }
}

fn modified(path: &Path) -> Option<SystemTime> {
    fs::metadata(path).and_then(|file| file.modified()).ok()
}

fn gather(folder: &Path, named: &VecDeque<PathBuf>) -> Gathered {
    let (mut values, mut stamps) = (Values::default(), Vec::new());
    for (name, value) in std::env::vars_os() {
        values.add_variable(&name.to_string_lossy(), &value.to_string_lossy());
    }

    let mut files: Vec<PathBuf> = named.iter().cloned().collect();
    let project = project_of(folder);
    for folder in folder.ancestors().take_while(|folder| folder.starts_with(project)) {
        stamps.push((folder.to_owned(), modified(folder)));
        let entries = fs::read_dir(folder).into_iter().flatten().flatten();
        files.extend(
            entries.filter(|entry| entry.file_name().to_str().is_some_and(is_env_file)).map(|entry| entry.path()),
        );
    }
    if let Some(home) = std::env::home_dir() {
        files.extend(CREDENTIAL_FILES.lines().filter(|line| !line.starts_with('#')).map(|file| home.join(file)));
    }
    for file in files {
        let stamp = modified(&file);
        if let Some(text) = stamp.and_then(|_| read_small_file(&file)) {
            values.add_file(&text);
            stamps.push((file, stamp));
        }
    }
    Gathered { folder: folder.to_owned(), at: Instant::now(), stamps, masks: Arc::new(values.into_masks()) }
}
