//! File paths, made comparable.

use crate::Machine;

/// The path with `~`, `.` and `..` worked out, and absolute where the machine's folders are known.
pub fn absolute(path: &str, machine: &dyn Machine) -> String {
    normalise(&anchored(path, machine))
}

/// The file that the path reaches. Links are followed before `..` is, as the system does.
pub fn real(path: &str, machine: &dyn Machine) -> String {
    let path = anchored(path, machine);
    normalise(&if is_absolute(&path) { machine.resolve(&path) } else { path })
}

pub fn is_absolute(path: &str) -> bool {
    path.starts_with('/') || has_drive(path)
}

fn has_drive(path: &str) -> bool {
    path.get(1..3) == Some(":/")
}

fn anchored(path: &str, machine: &dyn Machine) -> String {
    let path = match path.strip_prefix("file://") {
        Some(encoded) => percent_encoding::percent_decode_str(encoded).decode_utf8_lossy().replace('\\', "/"),
        None => path.replace('\\', "/"),
    };
    let path = if machine.cwd().is_some_and(has_drive) { in_windows_spelling(path, machine) } else { path };
    let under_home = path.strip_prefix('~').filter(|rest| rest.is_empty() || rest.starts_with('/'));
    match (under_home, machine.home(), machine.cwd()) {
        (Some(rest), Some(home), _) => [home, rest].concat(),
        (None, _, Some(cwd)) if !is_absolute(&path) => [cwd, "/", &path].concat(),
        _ => path,
    }
}

/// Git Bash writes `/c/work` and a link `/c:/work` for `C:/work`, and Windows ignores letter case.
fn in_windows_spelling(path: String, machine: &dyn Machine) -> String {
    let rooted = path.strip_prefix("//?").unwrap_or(&path).strip_prefix('/');
    let path = match rooted.and_then(|rest| rest.split_at_checked(1)) {
        Some((drive, rest))
            if drive.chars().all(|c| c.is_ascii_alphabetic()) && is_within(rest.trim_start_matches(':'), "") =>
        {
            format!("{drive}:/{}", rest.trim_start_matches([':', '/']))
        }
        _ => path,
    };
    let respelt = |folder: &str| {
        let (start, rest) = path.split_at_checked(folder.len())?;
        (start.to_lowercase() == folder.to_lowercase() && is_within(rest, "")).then(|| [folder, rest].concat())
    };
    let mut known: Vec<&str> = [machine.own_folder(), machine.cwd(), machine.home()].into_iter().flatten().collect();
    known.extend(machine.cwd().into_iter().flat_map(ancestors));
    known.sort_by_key(|folder| std::cmp::Reverse(folder.len()));
    known.into_iter().find_map(respelt).unwrap_or(path)
}

fn normalise(path: &str) -> String {
    let mut parts: Vec<&str> = Vec::new();
    for part in path.split('/') {
        match part {
            "" | "." => {}
            ".." if parts.len() == 1 && has_drive(path) => {}
            ".." if parts.last().is_some_and(|last| !matches!(*last, ".." | "~")) => drop(parts.pop()),
            ".." if path.starts_with('/') => {}
            _ => parts.push(part),
        }
    }
    [if path.starts_with('/') { "/" } else { "" }, &parts.join("/")].concat()
}

/// The folders that hold `path`, nearest first.
pub fn ancestors(path: &str) -> impl Iterator<Item = &str> {
    std::iter::successors(Some(path), |path| Some(path.rsplit_once('/')?.0)).skip(1).filter(|folder| !folder.is_empty())
}

/// Whether `path` is `folder` or lies in it.
pub fn is_within(path: &str, folder: &str) -> bool {
    path.strip_prefix(folder.trim_end_matches('/')).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}

/// Whether a word of running text is written like a file or folder.
pub fn looks_like_path(word: &str) -> bool {
    has_extension(word) || (word.contains(['/', '\\']) && !word.contains(' '))
}

pub fn has_extension(path: &str) -> bool {
    path.rsplit_once('.').is_some_and(|(_, extension)| {
        (1..=10).contains(&extension.len())
            && extension.bytes().all(|byte| byte.is_ascii_alphanumeric())
            && extension.contains(char::is_alphabetic)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    struct Windows;

    impl Machine for Windows {
        fn cwd(&self) -> Option<&str> {
            Some("C:/Users/Ann/Shop")
        }
    }

    #[test]
    fn a_file_on_windows_has_one_spelling() {
        let spellings = [
            "a.txt",
            r"c:\users\ann\SHOP\a.txt",
            "/c/Users/Ann/Shop/a.txt",
            "file:///c%3A/Users/Ann/Shop/a.txt",
            r"\\?\C:\Users\Ann\Shop\a.txt",
            "C:/../Users/Ann/Shop/a.txt",
        ];
        for path in spellings {
            assert_eq!(absolute(path, &Windows), "C:/Users/Ann/Shop/a.txt", "{path}");
        }
        assert_eq!(absolute("/dev/null", &Windows), "/dev/null");
        assert_eq!(absolute("/c/a", &crate::NoMachine), "/c/a");
    }
}
