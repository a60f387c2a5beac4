//! Patches: Codex's `*** Begin Patch` format, and unified diffs.

use super::Reader;
use super::text::{UNKNOWN, derived};
use super::walk::Scope;

impl Reader<'_> {
    pub fn patch(&mut self, patch: &str, scope: &Scope) {
        let mut lines = patch.lines().peekable();
        let mut has_files = false;
        while let Some(line) = lines.next() {
            let Some((operation, path)) = line.trim().strip_prefix("*** ").and_then(|it| it.split_once(": ")) else {
                continue;
            };
            let body = std::iter::from_fn(|| lines.next_if(|line| !line.trim_start().starts_with("*** ")));
            let added: String = body.filter_map(|line| line.strip_prefix('+')).flat_map(|line| [line, "\n"]).collect();
            has_files = true;
            match operation {
                "Add File" => self.write(path.trim(), &added, false, scope),
                "Update File" | "Move to" => self.write(path.trim(), &added, true, scope),
                "Delete File" => self.remove(path.trim(), false, scope),
                _ => self.doubt("Its patch has a part that sayso does not know."),
            }
        }
        if !has_files || patch.contains(UNKNOWN) {
            self.doubt("Its patch could not be read.");
        }
    }

    /// A diff whose text is not known changes the project's files in ways that are not seen.
    pub fn diff(&mut self, diff: &str, scope: &Scope) {
        let headers = ["+++ ", "--- ", "rename to ", "copy to "];
        for name in diff.lines().filter_map(|line| headers.iter().find_map(|header| line.strip_prefix(header))) {
            let name = name.split('\t').next().unwrap_or_default().trim().trim_matches('"');
            let name = name.strip_prefix("a/").or_else(|| name.strip_prefix("b/")).unwrap_or(name);
            if name.contains(['/', '.']) && !name.contains(' ') {
                self.edit(name, scope);
                let path = self.path(name, scope);
                let added: String =
                    diff.lines().filter_map(|line| line.strip_prefix('+')).flat_map(|line| [line, "\n"]).collect();
                super::scripts::remember(&path, &added, self.machine, self.notebook);
            }
        }
        if diff == derived([]) {
            self.fill(".", scope);
        }
    }
}
