//! Taking sayso out of a file, and nothing else.

use sayso::ExposeSecret;
use serde_json::Value;

use crate::backups::{self, Backup};
use crate::document::{Document, Format};
use crate::merge::{merge_text, take_back};
use crate::{Change, Client, Computer, Error, Plan, confinement, files, hooks, servers, tokens};

impl Plan {
    /// Plans to restore what `sayso init` changed for `clients`, or for all if there are none.
    pub fn undo(computer: &Computer, clients: &[Client]) -> Result<Self, Error> {
        let mut plan = Self::default();
        let all = if backups::folder(computer).exists() { backups::all(computer)? } else { reconstructed(computer) };
        let (own, others): (Vec<_>, Vec<_>) = all.iter().partition(|backup| backup.client.is_none());
        let is_of = |backup: &Backup, client: &Client| {
            backup.client == Some(*client) || client.hooks_file().is_some_and(|file| files::real(&file) == backup.path)
        };
        for backup in others.iter().filter(|it| clients.is_empty() || clients.iter().any(|client| is_of(it, client))) {
            plan.restore(computer, backup);
        }
        // A file that still runs sayso needs its settings, its tokens and the program.
        plan.removes_copy = plan.backups_to_discard.len() == others.len();
        if plan.removes_copy {
            own.iter().for_each(|backup| plan.restore(computer, backup));
        } else {
            plan.tokens_to_forget.clear();
        }
        Ok(plan)
    }

    fn restore(&mut self, computer: &Computer, backup: &Backup) {
        let mut restored = || {
            let before = files::read(&backup.path).map_err(|cause| cause.to_string())?;
            let mut after = without_sayso(backup, before.as_deref())?;
            if let Some(text) = &mut after {
                self.tokens_to_forget.extend(put_tokens_back(text)?);
            }
            Ok::<_, String>(Change { path: backup.path.clone(), format: backup.format(), before, after })
        };
        match restored() {
            Ok(change) => {
                self.changes.extend(Some(change).filter(|change| change.before != change.after));
                self.backups_to_discard.push(backup.clone());
            }
            Err(why) => self.leave_alone(computer, &backup.path, &why),
        }
    }
}

/// What the file would hold had sayso never touched it. Moved tokens are still placeholders.
pub(crate) fn without_sayso(backup: &Backup, current: Option<&str>) -> Result<Option<String>, String> {
    let Some(current) = current else { return Ok(None) };
    if current == backup.written {
        return Ok(backup.original.clone());
    }
    let parse = |text: &str| Document::parse(backup.format(), text);
    let original = parse(backup.original.as_deref().unwrap_or_default())?;
    let (written, current) = (parse(&backup.written)?, parse(current)?);

    let [was, is] = [&written, &current].map(|it| strip(backup.client, &it.value, &original.value));
    let wanted = take_back(Some(&original.value), Some(&was), Some(&is)).unwrap_or(is);
    if backup.original.is_none() && wanted == original.value && !current.has_comments() && !current.is_toml() {
        return Ok(None);
    }
    // Merging text gives back the original's very bytes, but knows no syntax: it counts only if it means the same.
    let merged = merge_text(&original.text, &written.text, &current.text);
    match merged.filter(|text| parse(text).is_ok_and(|merged| merged.value == wanted)) {
        Some(text) => Ok(Some(text)),
        None => current.rewrite(&wanted).map(Some),
    }
}

/// Removes sayso by meaning, so that an entry which was edited, renamed or copied since keeps those edits.
/// Servers that the user had guarded by hand in `original` stay guarded.
fn strip(client: Option<Client>, settings: &Value, original: &Value) -> Value {
    let mut settings = settings.clone();
    let Some(client) = client else { return settings };
    hooks::remove(&mut settings);
    confinement::remove_rule(&mut settings);
    for place in servers::places(&settings) {
        let was_guarded = place.entry(original).and_then(servers::guarded).is_some();
        if let Some(entry) = place.entry_mut(&mut settings).filter(|_| !was_guarded)
            && let Some(plain) = servers::unguard(client, entry)
        {
            *entry = plain;
        }
    }
    settings
}

/// Returns the keyring entries that it read.
fn put_tokens_back(text: &mut String) -> Result<Vec<String>, String> {
    let names: Vec<_> = tokens::placeholders(text).map(str::to_owned).collect();
    for name in &names {
        let token = tokens::in_keyring(name)?.filter(|token| tokens::is_plain(token.expose_secret()));
        let token = token.ok_or_else(|| format!("the keyring lacks its token; run `sayso keys set {name}`"))?;
        *text = text.replace(&tokens::placeholder(name), token.expose_secret());
    }
    Ok(names)
}

/// Stand-ins for backups that were lost with sayso's folder. They take out hooks and gateways.
fn reconstructed(computer: &Computer) -> Vec<Backup> {
    let mut backups: Vec<Backup> = Vec::new();
    for client in Client::ALL {
        let servers = client.server_files(computer).into_iter().map(|file| file.path);
        for named in servers.chain(client.hooks_file()) {
            let (path, format) = (files::real(&named), Format::of(&named));
            let Ok(Some(written)) = files::read(&path) else { continue };
            let document = Document::parse(format, &written);
            let original = document.and_then(|it| it.rewrite(&strip(Some(client), &it.value, &Value::Null))).ok();
            if original.as_ref().is_some_and(|it| *it != written) && backups.iter().all(|known| known.path != path) {
                backups.push(Backup {
                    path,
                    format: Some(format),
                    client: Some(client),
                    project: None,
                    new_folders: vec![],
                    written,
                    original: original.filter(|text| !text.is_empty()),
                });
            }
        }
    }
    backups
}
