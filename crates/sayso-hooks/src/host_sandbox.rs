//! Whether a host runs a command in a sandbox of its own.
//!
//! A wrong no is safe: `sayso exec` then fails there, and the command does not run.

use std::fs::{self, File};
use std::io::{Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use sayso::ToolCall;
use serde_json::Value;

use crate::Host;
use crate::event::Event;

pub(crate) fn holds(host: Host, event: &Event<'_>, call: &ToolCall) -> bool {
    let project =
        |variable| std::env::var_os(variable).map(PathBuf::from).or_else(|| event.folder().ok()).unwrap_or_default();
    match host {
        Host::ClaudeCode => {
            let project = project("CLAUDE_PROJECT_DIR").join(".claude");
            let user = host.folder().join("settings.json");
            let files = [
                "/etc/claude-code/managed-settings.json".into(),
                project.join("settings.local.json"),
                project.join("settings.json"),
                user,
            ];
            let leaves_it = || {
                call.arguments.get("dangerouslyDisableSandbox") == Some(&true.into())
                    && switch(&files, "/sandbox/allowUnsandboxedCommands") != Some(false)
            };
            // Without these two it warns, and runs the command as it is.
            switch(&files, "/sandbox/enabled") == Some(true)
                && ["bwrap", "socat"].iter().all(|name| which::which(name).is_ok())
                && !leaves_it()
        }
        Host::Gemini => {
            let folders = [project("GEMINI_PROJECT_DIR").join(".gemini"), host.folder()];
            let files = Vec::from_iter(
                ["/etc/gemini-cli".into()].iter().chain(&folders).map(|folder: &PathBuf| folder.join("settings.json")),
            );
            switch(&files, "/security/toolSandboxing") == Some(true)
        }
        Host::Codex => match event.transcript_path.as_deref().and_then(turn_settings) {
            Some(turn) => turn
                .pointer("/payload/sandbox_policy/type")
                .is_some_and(|kind| kind != "danger-full-access" && kind != "external-sandbox"),
            None => {
                let settings = fs::read_to_string(host.folder().join("config.toml")).unwrap_or_default();
                !settings.lines().any(|line| !line.starts_with('#') && line.contains("danger-full-access"))
            }
        },
        Host::Cursor | Host::Copilot => true,
    }
}

/// What the first of `files` that has the setting says.
fn switch(files: &[PathBuf], pointer: &str) -> Option<bool> {
    files.iter().find_map(|path| {
        let settings: Value =
            jsonc_parser::parse_to_serde_value(&fs::read_to_string(path).ok()?, &Default::default()).ok()?;
        settings.pointer(pointer)?.as_bool()
    })
}

/// Codex's record of the current turn's settings, which its command line can change. A transcript can be very long.
fn turn_settings(transcript: &Path) -> Option<Value> {
    let mut file = File::open(transcript).ok()?;
    let (length, mut tail) = (file.metadata().ok()?.len(), 256 << 10);
    loop {
        let mut bytes = Vec::new();
        file.seek(SeekFrom::Start(length.saturating_sub(tail))).and_then(|_| file.read_to_end(&mut bytes)).ok()?;
        let text = String::from_utf8_lossy(&bytes);
        let candidates = text.lines().rev().filter(|line| line.contains(r#""type":"turn_context""#));
        let found = candidates
            .flat_map(serde_json::from_str::<Value>)
            .find(|record| record.get("type") == Some(&"turn_context".into()));
        if found.is_some() || tail >= length {
            return found;
        }
        tail *= 8;
    }
}
