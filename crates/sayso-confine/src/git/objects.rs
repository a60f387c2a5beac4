//! Reads git's objects and checks each against its name, which git does not. A command can write any of them.

use std::collections::{HashSet, VecDeque};
use std::io::{BufRead, BufReader, Read, Write};
use std::path::Path;
use std::process::{Child, ChildStdout};

use ring::digest::{SHA1_FOR_LEGACY_USE_ONLY, SHA256, digest};

use super::Git;

const LARGEST: usize = 64 << 20;

pub struct Objects {
    git: Child,
    output: BufReader<ChildStdout>,
}

impl Drop for Objects {
    fn drop(&mut self) {
        let _ = self.git.kill();
        let _ = self.git.wait();
    }
}

impl Objects {
    pub fn open(git: &Git, folder: &Path) -> Option<Self> {
        let mut git = git.start(folder, &["cat-file", "--batch"])?;
        Some(Self { output: BufReader::new(git.stdout.take()?), git })
    }

    /// Whether one of `tips`, or a commit before them, has `content` at `path`. The newest are looked at first.
    pub fn has_version(&mut self, tips: impl IntoIterator<Item = String>, path: &str, content: &[u8]) -> bool {
        let mut waiting = VecDeque::from_iter(tips);
        let mut seen = HashSet::<String>::from_iter(waiting.iter().cloned());
        while let Some(name) = waiting.pop_front() {
            let Some(object) = self.read(&name, &["commit", "tag"]) else { continue };
            let text = String::from_utf8_lossy(&object);
            for (field, value) in text.lines().take_while(|line| !line.is_empty()).filter_map(|it| it.split_once(' ')) {
                match field {
                    "tree" if self.name_at(value, path) == Some(name_of("blob", content, &name)) => return true,
                    "parent" | "object" if seen.insert(value.to_owned()) => waiting.push_back(value.to_owned()),
                    _ => {}
                }
            }
        }
        false
    }

    fn name_at(&mut self, tree: &str, path: &str) -> Option<String> {
        path.split('/').try_fold(tree.to_owned(), |tree, wanted| {
            let listing = self.read(&tree, &["tree"])?;
            let mut rest = listing.as_slice();
            // Each entry is "MODE NAME", a zero, and the name of an object in binary.
            loop {
                let (head, tail) = rest.split_at(memchr::memchr(0, rest)? + 1);
                let (object, tail) = tail.split_at_checked(tree.len() / 2)?;
                if head.get(memchr::memchr(b' ', head)? + 1..head.len() - 1)? == wanted.as_bytes() {
                    return Some(hex::encode(object));
                }
                rest = tail;
            }
        })
    }

    /// None if it is missing, of another kind, or forged.
    fn read(&mut self, name: &str, kinds: &[&str]) -> Option<Vec<u8>> {
        writeln!(self.git.stdin.as_mut()?, "{name}").ok()?;
        let mut heading = String::new();
        self.output.read_line(&mut heading).ok()?;
        let [_, kind, size] = *Vec::from_iter(heading.split_whitespace()) else { return None };
        let Some(size) = size.parse().ok().filter(|size: &usize| *size <= LARGEST) else {
            // What git sends next would be taken for the answers to later questions.
            self.git.stdin = None;
            return None;
        };
        let mut content = vec![0; size + 1];
        self.output.read_exact(&mut content).ok()?;
        content.pop();
        (kinds.contains(&kind) && name_of(kind, &content, name) == name).then_some(content)
    }
}

/// The name of an object, in a repository whose names are as long as `example`.
fn name_of(kind: &str, content: &[u8], example: &str) -> String {
    let algorithm = if example.len() == 40 { &SHA1_FOR_LEGACY_USE_ONLY } else { &SHA256 };
    hex::encode(digest(algorithm, &[format!("{kind} {}\0", content.len()).as_bytes(), content].concat()))
}
