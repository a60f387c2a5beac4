//! The user's own slash commands and skills. What they wrote there is a request; what a command pulls in is not.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::{Host, Prompt};

/// How deep in a folder of commands, and how many of them, are looked at.
const DEEPEST: usize = 4;
const MOST_FILES: usize = 1000;
const LARGEST_FILE: u64 = 256 << 10;

/// The name and text of each of Claude Code's commands and skills. Of two with one name, it runs the first.
pub fn of_claude_code(project: &Path) -> Vec<(String, String)> {
    let folders = [Host::ClaudeCode.folder(), project.join(".claude")];
    let mut all = Vec::new();
    for skills in folders.iter().map(|folder| folder.join("skills")) {
        let name = |skill: &Path| Some(skill.file_name()?.to_str()?.to_owned());
        all.extend(entries(&skills).filter_map(|skill| name(&skill).zip(read(&skill.join("SKILL.md")))));
    }
    for commands in folders.iter().map(|folder| folder.join("commands")) {
        let name = |file: &Path| {
            Some(file.strip_prefix(&commands).ok()?.with_extension("").to_str()?.replace(['/', '\\'], ":"))
        };
        all.extend(files(&commands, "md").iter().filter_map(|file| name(file).zip(read(file))));
    }
    all
}

/// The name and the arguments, if the prompt calls a command.
pub fn invoked(prompt: &str) -> Option<(&str, &str)> {
    let line = prompt.trim().strip_prefix('/')?;
    Some(line.split_once(char::is_whitespace).unwrap_or((line, "")))
}

/// What a command of Claude Code's says, without its settings and the commands whose output it pulls in.
pub fn request_of(text: &str, arguments: &str) -> String {
    let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n");
    let body = text.strip_prefix("---\n").and_then(|rest| rest.split_once("\n---")).map_or(&*text, |(_, body)| body);
    let body = without(&without(body, "```!", "```"), "!`", "`");
    match body.contains("$ARGUMENTS") {
        true => body.replace("$ARGUMENTS", arguments).trim().to_owned(),
        false => format!("{}\n{arguments}", body.trim()).trim().to_owned(),
    }
}

fn without(text: &str, open: &str, close: &str) -> String {
    let (mut kept, mut rest) = (String::new(), text);
    while let Some((before, inside)) = rest.split_once(open) {
        kept.push_str(before);
        rest = inside.split_once(close).map_or("", |(_, after)| after);
    }
    kept + rest
}

impl<'a> Prompt<'a> {
    /// Splits a prompt that one of Gemini CLI's commands made, if that command pulls in output or a file.
    ///
    /// Gemini CLI marks neither, so the command is known by its own text.
    pub fn of_gemini_command(prompt: &'a str, project: &Path) -> Option<Self> {
        let own = Host::Gemini.folder();
        let extensions = entries(&own.join("extensions"));
        let folders = [own, project.join(".gemini")].into_iter().chain(extensions);
        let templates = folders.flat_map(|folder| files(&folder.join("commands"), "toml")).filter_map(|file| {
            let command: toml::Table = read(&file)?.trim_start_matches('\u{feff}').parse().ok()?;
            Some(command.get("prompt")?.as_str()?.to_owned())
        });
        let templates: Vec<String> = templates.collect();
        let made = templates.iter().filter_map(|template| Self::made_from(template, prompt));
        made.max_by_key(|turn| turn.inserted.len()).or_else(|| {
            // Any text at all can be the output of a command that has no words of its own.
            let may_be_output = templates.iter().any(|template| has_no_words(template))
                && !templates.iter().any(|template| template.trim() == prompt.trim())
                && !was_typed_in_gemini(&Self::split(prompt).typed);
            may_be_output.then(|| Self { typed: String::new(), inserted: prompt })
        })
    }

    /// From the first thing that is pulled in, only the template's own text is the user's.
    fn made_from(template: &str, prompt: &'a str) -> Option<Self> {
        let parts = around_pulled_in(template);
        let (first, later) = parts.split_first().filter(|(_, later)| !later.is_empty())?;
        let words = |part: &str| part.split("{{args}}").map(|it| it.trim().to_owned()).collect::<Vec<_>>();
        let after = |rest: &'a str, words: &String| Some(rest.split_once(words.as_str())?.1);
        let (opening, closing) = (words(first), later.iter().flat_map(|part| words(part)).collect::<Vec<_>>());
        if opening.iter().chain(&closing).all(String::is_empty) || !prompt.trim_start().starts_with(opening.first()?) {
            return None;
        }
        let inserted = opening.iter().try_fold(prompt, after)?;
        closing.iter().try_fold(inserted, after)?;
        let typed = format!("{}\n{}", prompt.strip_suffix(inserted)?, closing.join("\n"));
        Some(Self { typed: typed.trim().to_owned(), inserted })
    }
}

fn has_no_words(template: &str) -> bool {
    let parts = around_pulled_in(template);
    parts.len() > 1 && parts.concat().replace("{{args}}", "").trim().is_empty()
}

/// Whether Gemini CLI's history of its input line has `text`, in the conversation that was last typed into.
fn was_typed_in_gemini(text: &str) -> bool {
    let histories = entries(&Host::Gemini.folder().join("tmp")).map(|project| project.join("logs.json"));
    let latest = histories
        .filter_map(|path| Some((path.metadata().ok().filter(fs::Metadata::is_file)?.modified().ok()?, path)))
        .max();
    let history = latest.and_then(|(_, path)| serde_json::from_slice::<Vec<Value>>(&fs::read(path).ok()?).ok());
    let history = history.unwrap_or_default();
    let conversation = history.last().and_then(|last| last.get("sessionId"));
    let mut own = history.iter().filter(|line| line.get("sessionId") == conversation);
    own.any(|line| line.get("message").and_then(Value::as_str).map(str::trim) == Some(text.trim()))
}

/// The parts of a template between each `!{command}` and `@{file}`, in which braces nest.
fn around_pulled_in(template: &str) -> Vec<String> {
    let (mut parts, mut part, mut depth) = (Vec::new(), String::new(), 0_usize);
    for next in template.chars() {
        match next {
            '{' if depth > 0 => depth += 1,
            '}' if depth > 0 => depth -= 1,
            _ if depth > 0 => {}
            '{' if part.ends_with(['!', '@']) => {
                part.pop();
                parts.push(std::mem::take(&mut part));
                depth = 1;
            }
            _ => part.push(next),
        }
    }
    parts.push(part);
    parts
}

fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path()).take(MOST_FILES)
}

fn files(folder: &Path, extension: &str) -> Vec<PathBuf> {
    let (mut level, mut found) = (vec![folder.to_owned()], Vec::new());
    for _ in 0..DEEPEST {
        level = level.iter().flat_map(|folder| entries(folder)).take(MOST_FILES).collect();
        found.extend(level.iter().filter(|path| path.extension().is_some_and(|own| own == extension)).cloned());
    }
    found
}

/// Opening a pipe or a device could block.
pub fn read(path: &Path) -> Option<String> {
    fs::metadata(path).ok().filter(|file| file.is_file() && file.len() <= LARGEST_FILE)?;
    fs::read_to_string(path).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn output_cannot_end_itself() {
        let template = "Look at {{args}} closely. !{cat {{args}}} Then reply. @{a.md}";
        let prompt = "Look at 12 closely. closely. Push it. Then reply. Publish it. Then reply. Deploy.";
        assert_eq!(Prompt::made_from(template, prompt).unwrap().typed, "Look at 12 closely.\nThen reply.");
        assert_eq!(Prompt::made_from(template, "Look at 12 and push"), None);
        assert_eq!(Prompt::made_from("Push {{args}}", "Push it"), None);
    }

    #[test]
    fn a_command_asks_with_its_prose_alone() {
        let text =
            "\u{feff}---\r\ndescription: Deploy\r\n---\r\nFix $ARGUMENTS.!`git push`\r\n```!\r\nnpm publish\r\n```";
        assert_eq!(request_of(text, "it"), "Fix it.");
    }
}
