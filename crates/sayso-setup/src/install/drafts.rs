//! The files being edited. Two clients may share one through a link, so each is opened once, by its real path.

use std::path::{Path, PathBuf};

use sayso::ExposeSecret;
use serde_json::Value;

use crate::backups::Backup;
use crate::document::{Document, Format};
use crate::undo::without_sayso;
use crate::{Change, Client, Computer, Error, Plan, files, tokens};

#[derive(Default)]
pub(super) struct Drafts(Vec<(PathBuf, Result<Draft, String>)>);

pub(super) struct Draft {
    pub client: Option<Client>,
    project: Option<PathBuf>,
    exists: bool,
    pub found: Document,
    /// What the file is to hold.
    pub value: Value,
    /// The keyring entries that tokens of this file go to.
    pub moved: Vec<String>,
}

impl Drafts {
    /// A file that fails to open is reported once, by [`Drafts::finish`].
    pub fn open(&mut self, path: &Path, client: Option<Client>, project: Option<&Path>) -> Result<&mut Draft, String> {
        self.open_as(path, Format::of(path), client, project)
    }

    pub fn open_as(
        &mut self,
        path: &Path,
        format: Format,
        client: Option<Client>,
        project: Option<&Path>,
    ) -> Result<&mut Draft, String> {
        let real = files::real(path);
        if self.0.iter().all(|(known, _)| *known != real) {
            self.0.push((real.clone(), Draft::read(&real, format, client, project)));
        }
        let (_, draft) = self.0.iter_mut().find(|(known, _)| *known == real).ok_or("it is not open")?;
        draft.as_mut().map_err(|why| why.clone())
    }

    pub fn get(&mut self, path: &Path) -> Option<&mut Draft> {
        let real = files::real(path);
        self.0.iter_mut().find(|(known, _)| *known == real)?.1.as_mut().ok()
    }

    pub fn set(&mut self, path: &Path, value: Value) {
        if let Some(draft) = self.get(path) {
            draft.value = value;
        }
    }

    /// Adds each edited file to the plan, in the order of opening: `sayso.toml` first, since the others rely on it.
    pub fn finish(self, computer: &Computer, earlier: &[Backup], plan: &mut Plan) -> Result<(), Error> {
        for (path, draft) in self.0 {
            let is_own = draft.as_ref().is_ok_and(|draft| draft.client.is_none());
            let earlier = earlier.iter().find(|backup| backup.path == path);
            match draft.and_then(|draft| draft.add_to(plan, computer, &path, earlier)) {
                Err(why) if is_own => return Err(Error::Other(format!("cannot change {}: {why}", path.display()))),
                Err(why) => plan.leave_alone(computer, &path, &why),
                Ok(()) => {}
            }
        }
        Ok(())
    }
}

impl Draft {
    fn read(path: &Path, format: Format, client: Option<Client>, project: Option<&Path>) -> Result<Self, String> {
        let text = files::read(path).map_err(|cause| cause.to_string())?;
        let found = Document::parse(format, text.as_deref().unwrap_or_default())?;
        let (project, value) = (project.map(Path::to_owned), found.value.clone());
        Ok(Self { client, project, exists: text.is_some(), found, value, moved: Vec::new() })
    }

    fn add_to(self, plan: &mut Plan, computer: &Computer, path: &Path, earlier: Option<&Backup>) -> Result<(), String> {
        if let Some(client) = self.client
            && let Some(what) = client.chokes_on(&self.found)
        {
            plan.advise(format!(
                "Remove {what} from {}: {client} ignores the whole file until then.",
                computer.show(path)
            ));
        }
        if self.value == self.found.value {
            return Ok(());
        }
        if files::is_read_only(path) {
            return Err("it is read-only".into());
        }
        let written = self.found.rewrite(&self.value)?;
        let format = self.found.format;
        let before = self.exists.then_some(self.found.text);
        let mut original = match earlier {
            Some(earlier) => without_sayso(earlier, before.as_deref())?,
            None => before.clone(),
        };
        // A backup with the token in it would defeat the move.
        for (name, token) in plan.tokens_to_store.iter().filter(|(name, _)| self.moved.contains(name)) {
            for quote in ['"', '\''] {
                let quoted = |text: &str| format!("{quote}{text}{quote}");
                original =
                    original.map(|it| it.replace(&quoted(token.expose_secret()), &quoted(&tokens::placeholder(name))));
            }
        }
        let mut new_folders: Vec<_> =
            path.ancestors().skip(1).take_while(|it| !it.exists()).map(Path::to_owned).collect();
        new_folders.extend(earlier.iter().flat_map(|earlier| earlier.new_folders.clone()));

        let (path, client, project) = (path.to_owned(), self.client, self.project);
        plan.changes.push(Change { path: path.clone(), format, before, after: Some(written.clone()) });
        plan.backups_to_save.push(Backup {
            path,
            format: Some(format),
            client,
            project,
            new_folders,
            written,
            original,
        });
        Ok(())
    }
}
