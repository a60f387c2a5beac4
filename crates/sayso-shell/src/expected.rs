//! The calls of a line that may get rights, as the reader worked them out.
//!
//! Any code in a confined line can ask for such a call. So it gets rights only if it is what the gate judged.

use serde::{Deserialize, Serialize};

use super::text::{NUMBER, OWN_PROCESS, SECRET, SETTING, UNKNOWN, is_known, is_pattern, matches, shown};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ExpectedCall {
    pub program: String,
    /// Those that the line exports, whose values are known, and that lead it to no code of the project's.
    pub variables: Vec<(String, String)>,
    /// What the gate objected to in the files that tell it what to do.
    pub findings: Vec<String>,
    pub(crate) words: Vec<String>,
    pub(crate) folder: String,
}

impl ExpectedCall {
    /// With `…` for what is only known when it runs.
    pub fn arguments(&self) -> Vec<String> {
        self.words.iter().map(|word| shown(word)).collect()
    }

    /// `folder` is where the call is made, with links followed. `settings` are the values of the user's own variables.
    pub fn is(&self, program: &str, arguments: &[String], folder: &str, settings: &[String]) -> bool {
        let mut given = arguments.iter().peekable();
        let mut is_next = |word: &String| {
            if given.next_if(|argument| fits(word, argument, settings)).is_some() {
                return true;
            }
            let is_file =
                |argument: &&String| is_pattern(word) && !argument.starts_with('-') && is_file_of(word, argument);
            std::iter::from_fn(|| given.next_if(is_file)).count() > 0
        };
        self.program == program
            && (self.folder == folder || !is_known(&self.folder))
            && self.words.iter().all(&mut is_next)
            && given.next().is_none()
    }
}

/// What the shell would put for a pattern. A URL with `?` or `*` is not one.
fn is_file_of(pattern: &str, argument: &str) -> bool {
    !pattern.contains(':')
        && !argument.contains(':')
        && pattern.matches('/').count() == argument.matches('/').count()
        && matches(pattern, argument)
}

/// A hole in a word stands only for what the reader took it to be, and never for an option.
fn fits(word: &str, argument: &str, settings: &[String]) -> bool {
    const NUMBER_HOLE: char = '\u{fde0}';
    const HOLES: [char; 3] = [UNKNOWN, SETTING, NUMBER_HOLE];
    let word = word.replace(SECRET, "").replace(OWN_PROCESS, NUMBER).replace(NUMBER, &NUMBER_HOLE.to_string());
    let (Some((start, _)), Some((_, end))) = (word.split_once(HOLES), word.rsplit_once(HOLES)) else {
        return word == argument;
    };
    let Some(filled) = argument.strip_prefix(start).and_then(|rest| rest.strip_suffix(end)) else { return false };
    if start.is_empty() && filled.starts_with(['-', '@', '+']) {
        false
    } else if word.contains(UNKNOWN) {
        true
    } else if word.contains(SETTING) {
        filled.is_empty() || settings.iter().any(|setting| setting == filled)
    } else {
        // A hash, a version or a name such as `pod/api-1`.
        !filled.contains("..") && filled.chars().all(|c| c.is_alphanumeric() || "-_./".contains(c))
    }
}

#[cfg(test)]
mod tests {
    use sayso_action::Machine;

    struct InProject;

    impl Machine for InProject {
        fn cwd(&self) -> Option<&str> {
            Some("/project")
        }
    }

    fn permits(line: &str, call: &str, folder: &str) -> bool {
        let words: Vec<String> = call.split(' ').map(Into::into).collect();
        let calls = crate::calls_with_rights(line, &InProject);
        calls.iter().any(|expected| expected.is(&words[0], &words[1..], folder, &["db.local".to_owned()]))
    }

    #[test]
    fn only_what_the_reader_saw_gets_rights() {
        for (line, call) in [
            ("npm test && timeout 60 git push -u origin HEAD 2>&1 | tail", "git push -u origin HEAD"),
            ("for n in 1 2; do curl \"https://a.test/$n\"; done", "curl https://a.test/2"),
            ("gh pr create -b \"$(unknown)\"", "gh pr create -b Text"),
            ("gh run view $((1 + 2))", "gh run view 3"),
            ("psql -h $DB_HOST", "psql -h db.local"),
            ("sh -c 'scp dist/*.js web:'", "scp dist/a.js dist/b.js web:"),
        ] {
            assert!(permits(line, call, "/project"), "{line}");
        }
        for (line, call) in [
            ("git push", "git push --force"),
            ("u=localhost:3000; curl $u", "curl https://b.test"),
            ("for n in 1 2; do gh pr merge $n; done", "gh pr merge 3"),
            ("gh run view $((1 + 2))", "gh run view https://b.test"),
            ("psql -h $DB_HOST", "psql -h b.test"),
            ("gh pr create -b $(unknown)", "gh pr create -b --web"),
            ("command -v gh repo delete", "gh repo delete"),
            ("echo git push", "git push"),
            ("docker exec a gh repo delete", "gh repo delete"),
            ("curl https://a.test/*", "curl https://a.test/secret"),
        ] {
            assert!(!permits(line, call, "/project"), "{line}");
        }
        assert!(!permits("git fetch", "git fetch", "/tmp/other"));
    }
}
