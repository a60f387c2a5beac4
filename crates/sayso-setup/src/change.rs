//! One file's part in a plan.

use std::path::{Path, PathBuf};

use sayso::{secrets, visible};
use similar::TextDiff;

use crate::document::{Document, Format};
use crate::{Error, files, tokens};

/// A file, before and after. None stands for no file.
pub struct Change {
    pub(crate) path: PathBuf,
    pub(crate) format: Format,
    pub(crate) before: Option<String>,
    pub(crate) after: Option<String>,
}

impl Change {
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The lines of a unified diff, fit for a terminal and without tokens.
    pub fn diff(&self) -> Vec<String> {
        let [before, after] = [&self.before, &self.after].map(|text| text.as_deref().unwrap_or_default());
        let documents = [before, after].map(|text| Document::parse(self.format, text));
        let hidden: Vec<_> = documents.iter().flatten().flat_map(|it| tokens::secrets_in(&it.value)).collect();
        let shown = |line: &str| {
            let line = line.trim_start_matches('\u{feff}').trim_end().replace('\t', "    ");
            let line = hidden.iter().fold(line, |line, secret| line.replace(secret, "[hidden]"));
            visible(&secrets::redact(&line)).into_owned()
        };
        let mut lines = Vec::new();
        for hunk in TextDiff::from_lines(before, after).unified_diff().context_radius(2).iter_hunks() {
            lines.push(hunk.header().to_string());
            lines.extend(hunk.iter_changes().map(|change| format!("{}{}", change.tag(), shown(change.value()))));
        }
        lines
    }

    /// Fails if the file is no longer as the plan found it.
    pub(crate) fn check(&self) -> Result<(), Error> {
        let now = files::read(&self.path).map_err(Error::at(&self.path))?;
        if now == self.before { Ok(()) } else { Err(Error::Changed(self.path.clone())) }
    }

    pub(crate) fn apply(&self) -> Result<(), Error> {
        self.check()?;
        match &self.after {
            Some(text) => files::replace(&self.path, text.as_bytes(), None),
            None => std::fs::remove_file(&self.path).map_err(Error::at(&self.path)),
        }
    }
}
