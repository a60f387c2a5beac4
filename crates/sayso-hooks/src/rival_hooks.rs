//! The other hooks of a host that could replace the command that sayso's gives it.
//!
//! Claude Code obeys the hook that answers last, and Gemini CLI the last in its settings. No host tells one hook what
//! another has answered, so their settings are read.

use std::fs;
use std::path::{Path, PathBuf};

use sayso::config::Allowances;
use serde_json::Value;

use crate::Host;
use crate::host_sandbox::settings_in;

/// The command or address of the first that the user has not vouched for. `project` is where the host was started.
pub fn rival_hook(host: Host, project: &Path, allowances: &Allowances) -> Option<String> {
    let (event, tools) = match host {
        Host::Gemini => ("BeforeTool", &["run_shell_command"][..]),
        _ => ("PreToolUse", &["Bash", "Monitor"][..]),
    };
    let mut hooks = Vec::new();
    for settings in all_settings(host, project) {
        let groups = list(settings.get("hooks").and_then(|events| events.get(event)));
        for handler in groups.filter(|group| is_for(group, tools)).flat_map(|group| list(group.get("hooks"))) {
            // Hooks of other types, and those that nothing waits for, cannot rewrite.
            let name = handler.get("command").or(handler.get("url")).or(handler.get("tool")).and_then(Value::as_str);
            hooks.extend(name.filter(|_| handler.get("async") != Some(&true.into())).map(str::to_owned));
        }
    }
    let is_own = |hook: &String| hook.contains("sayso") && hook.contains(&format!(" hook {}", host.name()));
    let outranked = match hooks.iter().position(is_own) {
        Some(own) if host == Host::Gemini => own,
        // One hook has started this process, whatever it is called.
        None if hooks.len() == 1 => 1,
        _ => 0,
    };
    let is_vouched_for = |hook: &String| allowances.hooks_that_do_not_rewrite.contains(hook);
    hooks.into_iter().skip(outranked).find(|hook| !is_own(hook) && !is_vouched_for(hook))
}

fn list(value: Option<&Value>) -> impl Iterator<Item = &Value> {
    value.and_then(Value::as_array).into_iter().flatten()
}

fn is_for(group: &Value, tools: &[&str]) -> bool {
    let matcher = group.get("matcher").and_then(Value::as_str).unwrap_or_default().trim();
    let is_match = |pattern: regex::Regex| tools.iter().any(|tool| pattern.is_match(tool));
    matcher.is_empty()
        || tools.iter().any(|tool| matcher.contains(tool))
        || regex::Regex::new(matcher).map_or(true, is_match)
}

/// For Gemini CLI, in the order in which it runs their hooks.
fn all_settings(host: Host, project: &Path) -> Vec<Value> {
    let (user, read) =
        (host.folder(), |files: Vec<PathBuf>| Vec::from_iter(files.iter().filter_map(|it| settings_in(it))));
    match host {
        Host::ClaudeCode => {
            let mut settings = read(vec![
                user.join("settings.json"),
                project.join(".claude/settings.json"),
                project.join(".claude/settings.local.json"),
                "/etc/claude-code/managed-settings.json".into(),
                "/Library/Application Support/ClaudeCode/managed-settings.json".into(),
            ]);
            let files = ["hooks/hooks.json", ".claude-plugin/plugin.json"];
            let plugins = claude_plugins(&user, &settings);
            settings.extend(read(plugins.iter().flat_map(|plugin| files.map(|file| plugin.join(file))).collect()));
            settings
        }
        Host::Gemini => {
            let mut files = vec![user.join("settings.json"), project.join(".gemini/settings.json")];
            files.push("/etc/gemini-cli/settings.json".into());
            let extensions = fs::read_dir(user.join("extensions")).into_iter().flatten().flatten();
            files.extend(extensions.map(|extension| extension.path().join("hooks/hooks.json")));
            read(files)
        }
        Host::Codex => {
            let folders = [user, project.join(".codex")];
            let in_toml =
                |folder: &PathBuf| toml::from_str::<Value>(&fs::read_to_string(folder.join("config.toml")).ok()?).ok();
            let mut settings = read(folders.iter().map(|folder| folder.join("hooks.json")).collect());
            settings.extend(folders.iter().filter_map(in_toml));
            settings
        }
        _ => Vec::new(),
    }
}

/// The folders of those that are switched on.
fn claude_plugins(user: &Path, settings: &[Value]) -> Vec<PathBuf> {
    let is_on = |name: &str| {
        let switch = settings.iter().rev().find_map(|settings| settings.get("enabledPlugins")?.get(name));
        switch.is_some_and(|switch| *switch != false)
    };
    let installed = settings_in(&user.join("plugins/installed_plugins.json")).unwrap_or_default();
    let plugins = installed.get("plugins").and_then(Value::as_object).into_iter().flatten();
    let copies = plugins.filter(|(name, _)| is_on(name)).flat_map(|(_, copies)| list(Some(copies)));
    copies.filter_map(|copy| copy.get("installPath")?.as_str()).map(Into::into).collect()
}
