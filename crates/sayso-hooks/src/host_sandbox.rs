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
    match host {
        Host::ClaudeCode => is_claude_codes_on(event) && !is_left(host, event, call),
        Host::Gemini => {
            let folders = [project(event, "GEMINI_PROJECT_DIR").join(".gemini"), host.folder()];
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
                let text = fs::read_to_string(host.folder().join("config.toml")).unwrap_or_default();
                let settings: Value = toml::from_str(text.trim_start_matches('\u{feff}')).unwrap_or_default();
                let profile = settings.get("profile").and_then(|name| settings.get("profiles")?.get(name.as_str()?));
                let mode = |table: &Value| table.get("default_permissions").or(table.get("sandbox_mode")).cloned();
                let mode = profile.and_then(mode).or_else(|| mode(&settings));
                mode.is_none_or(|mode| mode != "danger-full-access" && mode != ":danger-full-access")
            }
        },
        Host::Cursor | Host::Copilot | Host::VsCode => true,
        Host::OpenCode => false,
    }
}

/// Whether the model has told Claude Code to run this command outside the sandbox that its user switched on.
pub(crate) fn is_left(host: Host, event: &Event<'_>, call: &ToolCall) -> bool {
    host == Host::ClaudeCode
        && call.arguments.get("dangerouslyDisableSandbox") == Some(&true.into())
        && is_claude_codes_on(event)
        && switch(&claude_codes_settings(event), "/sandbox/allowUnsandboxedCommands") != Some(false)
}

fn is_claude_codes_on(event: &Event<'_>) -> bool {
    // Without these two it warns, and runs the command as it is.
    let can_start = || cfg!(target_os = "macos") || ["bwrap", "socat"].iter().all(|name| which::which(name).is_ok());
    switch(&claude_codes_settings(event), "/sandbox/enabled") == Some(true) && can_start()
}

fn claude_codes_settings(event: &Event<'_>) -> [PathBuf; 4] {
    let project = project(event, "CLAUDE_PROJECT_DIR").join(".claude");
    let managed =
        if cfg!(target_os = "macos") { "/Library/Application Support/ClaudeCode" } else { "/etc/claude-code" };
    [
        Path::new(managed).join("managed-settings.json"),
        project.join("settings.local.json"),
        project.join("settings.json"),
        Host::ClaudeCode.folder().join("settings.json"),
    ]
}

fn project(event: &Event<'_>, variable: &str) -> PathBuf {
    std::env::var_os(variable).map(PathBuf::from).or_else(|| event.folder().ok()).unwrap_or_default()
}

/// What the first of `files` that has the setting says.
fn switch(files: &[PathBuf], pointer: &str) -> Option<bool> {
    files.iter().find_map(|path| settings_in(path)?.pointer(pointer)?.as_bool())
}

pub(crate) fn settings_in(path: &Path) -> Option<Value> {
    let text = fs::read_to_string(path).ok()?;
    jsonc_parser::parse_to_serde_value(text.trim_start_matches('\u{feff}'), &Default::default()).ok()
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
