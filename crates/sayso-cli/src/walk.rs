//! Reads the text files under some paths, in parallel.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::mpsc;
use std::time::{Duration, Instant};

use ignore::{DirEntry, WalkBuilder, WalkState};
use indicatif::ProgressBar;

use crate::report::counted;

/// The largest file that is read.
const LARGEST: u64 = 1 << 30;
const TOO_LARGE: &str = "larger than 1 GiB";
/// A file is binary if this much of it has a zero byte and is not UTF-8.
const SNIFFED: u64 = 8192;
/// Shorter runs show no progress.
const PATIENCE: Duration = Duration::from_millis(500);

/// What a walk came to.
pub struct Walked<T> {
    /// What was found, in the order of the files' paths.
    pub found: Vec<T>,
    /// How many files were read.
    pub files: usize,
    /// Why each of the others could not be.
    pub failures: Vec<String>,
}

impl<T> Walked<T> {
    /// Fails, naming each, if any file could not be read: a partial run must not pass for a clean one.
    pub fn complete(&self) -> miette::Result<()> {
        let reasons = self.failures.join("\n");
        let count = counted(self.failures.len(), "path");
        miette::ensure!(self.failures.is_empty(), "could not read {count}:\n{}", sayso::visible(&reasons));
        Ok(())
    }
}

/// Calls `visit` with the name and text of each file in `paths` that is `wanted`.
///
/// In folders, binary files and `.git` are passed over, and so is what `.gitignore`, `.ignore` and `.saysoignore`
/// list if `honour_ignore_files`. Hidden files are read: that is where agents' instructions live.
pub fn walk<T: Send>(
    paths: &[PathBuf],
    honour_ignore_files: bool,
    wanted: impl Fn(&Path) -> bool + Sync,
    visit: impl Fn(&str, &str) -> Vec<T> + Sync,
) -> Walked<T> {
    let mut builder = WalkBuilder::new(paths.first().map_or(Path::new("."), PathBuf::as_path));
    for path in paths.iter().skip(1) {
        builder.add(path);
    }
    builder.standard_filters(honour_ignore_files).hidden(false).require_git(false);
    builder.filter_entry(|entry| entry.file_name() != ".git");
    if honour_ignore_files {
        builder.add_custom_ignore_filename(".saysoignore");
    }

    let (started, progress) = (Instant::now(), ProgressBar::new_spinner());
    let (sender, receiver) = mpsc::channel();
    builder.build_parallel().run(|| {
        Box::new(|entry| {
            let outcome = entry.map_err(|error| error.to_string()).and_then(|entry| {
                let name = entry.path().strip_prefix(".").unwrap_or(entry.path()).display().to_string();
                let text = if wanted(entry.path()) { read_entry(&entry) } else { Ok(None) };
                let text = text.map_err(|error| format!("{name}: {error}"))?;
                Ok(text.map(|text| (visit(&name, &text), name)))
            });
            if started.elapsed() > PATIENCE
                && let Ok(Some((_, name))) = &outcome
            {
                progress.set_message(name.escape_debug().to_string());
                progress.tick();
            }
            if sender.send(outcome).is_ok() { WalkState::Continue } else { WalkState::Quit }
        })
    });
    progress.finish_and_clear();

    let (mut files, mut failures) = (Vec::new(), Vec::new());
    for outcome in receiver.try_iter() {
        match outcome {
            Ok(file) => files.extend(file),
            Err(reason) => failures.push(reason),
        }
    }
    failures.sort();
    files.sort_by(|(_, one), (_, other)| one.cmp(other));
    files.dedup_by(|(_, one), (_, other)| one == other);
    Walked { files: files.len(), found: files.into_iter().flat_map(|(found, _)| found).collect(), failures }
}

/// The text of `entry`, unless it is passed over. A path that the user named is read whatever it holds.
fn read_entry(entry: &DirEntry) -> io::Result<Option<String>> {
    let named = entry.depth() == 0;
    if !entry.file_type().is_some_and(|kind| kind.is_file() || (named && !kind.is_dir())) {
        return Ok(None);
    }
    let mut file = File::open(entry.path())?;
    let mut head = Vec::new();
    file.by_ref().take(SNIFFED).read_to_end(&mut head)?;
    let is_utf8 = str::from_utf8(&head).map_or_else(|error| error.error_len().is_none(), |_| true);
    if !named && !is_utf8 && head.contains(&0) && encoding_rs::Encoding::for_bom(&head).is_none() {
        return Ok(None);
    }
    if file.metadata()?.len() > LARGEST {
        return Err(io::Error::other(TOO_LARGE));
    }
    read_text(head.as_slice().chain(file)).map(Some)
}

/// All of `reader` as text: UTF-8, unless a byte order mark says UTF-16.
pub fn read_text(reader: impl Read) -> io::Result<String> {
    let mut bytes = Vec::new();
    if reader.take(LARGEST + 1).read_to_end(&mut bytes)? as u64 > LARGEST {
        return Err(io::Error::other(TOO_LARGE));
    }
    let decode = |bytes: &[u8]| encoding_rs::UTF_8.decode(bytes).0.into_owned();
    Ok(match String::from_utf8(bytes) {
        Ok(text) if text.starts_with('\u{feff}') => decode(text.as_bytes()),
        Ok(text) => text,
        Err(other) => decode(other.as_bytes()),
    })
}
