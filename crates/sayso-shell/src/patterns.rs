//! The files that a pattern such as `src/*.py` stands for.

use sayso_action::values::paths;
use sayso_action::{Effect, Presence};

use super::Reader;
use super::text::{base_name, is_pattern, matches};

/// What a search below the home or the project would come across, tried where the disk is not walked.
const GUARDED: &str = ".env .env.local .envrc .npmrc .netrc .pypirc .git-credentials .ssh/id_rsa .ssh/id_ed25519 \
    .ssh/authorized_keys .aws/credentials .gnupg .kube/config .bashrc .zshrc .profile .gitconfig .git/config \
    .claude/settings.json .claude/settings.local.json .codex/config.toml .codex/hooks.json .gemini/settings.json \
    .cursor/hooks.json .mcp.json";

/// How many entries a pattern may match, and how many of them are named one by one.
const MOST_MATCHES: usize = 20_000;
pub const MOST_NAMED: usize = 8;

impl Reader<'_> {
    /// The matches of a pattern if they are few; otherwise the pattern itself and those matches that are guarded.
    pub fn files_matching(&mut self, pattern: &str, effect: Effect) -> Vec<String> {
        if !is_pattern(pattern) || self.machine.presence(pattern) == Presence::Present {
            return vec![pattern.to_owned()];
        }
        let mut found = self.matches_on_disk(pattern);
        if found.is_empty() || found.len() > MOST_NAMED {
            found.retain(|path| self.is_guarded(path, effect));
            found.push(pattern.to_owned());
        }
        let name = base_name(pattern);
        let is_search = pattern.contains("**");
        let home = self.machine.home();
        for root in home.into_iter().chain([self.project.root.as_str()]).filter(|root| !root.is_empty()) {
            let reaches = |path: &String| match is_search {
                // A search of the project for `*` or `*.json` is after the project's own files.
                true if name.starts_with('*') && Some(root) != home => {
                    effect != Effect::Read
                        && !name.ends_with('*')
                        && self.machine.presence(path) == Presence::Present
                        && matches(pattern, path)
                }
                true => matches(pattern, path) || matches(&pattern.replace("/**/", "/"), path),
                false => {
                    is_glob_match(pattern, path)
                        || paths::ancestors(path).any(|it| is_glob_match(pattern, it) && it.len() > root.len())
                }
            };
            found.extend(GUARDED.split_ascii_whitespace().map(|guarded| format!("{root}/{guarded}")).filter(reaches));
        }
        found
    }

    /// `**` stands for what a search finds, and is not walked.
    pub fn matches_on_disk(&mut self, pattern: &str) -> Vec<String> {
        if pattern.contains("**") || !pattern.starts_with('/') {
            return Vec::new();
        }
        let (mut found, mut seen) = (vec![String::new()], 0);
        for part in pattern.split('/').skip(1) {
            let mut next = Vec::new();
            for folder in found {
                let names = if is_pattern(part) { self.machine.list(&format!("{folder}/")) } else { vec![part.into()] };
                seen += names.len();
                if seen > MOST_MATCHES {
                    self.doubt("A pattern in it matches too many files to check.");
                    return Vec::new();
                }
                next.extend(
                    names.iter().filter(|name| is_name_match(part, name)).map(|name| format!("{folder}/{name}")),
                );
            }
            found = next;
        }
        self.steps_left = self.steps_left.saturating_sub(seen / 16);
        found.retain(|path| is_pattern(base_name(pattern)) || self.machine.presence(path) == Presence::Present);
        found
    }
}

fn is_name_match(pattern: &str, name: &str) -> bool {
    matches(pattern, name) && (pattern.starts_with(['.', '[']) || !name.starts_with('.'))
}

fn is_glob_match(pattern: &str, path: &str) -> bool {
    pattern.split('/').count() == path.split('/').count()
        && pattern.split('/').zip(path.split('/')).all(|(pattern, name)| is_name_match(pattern, name))
}
