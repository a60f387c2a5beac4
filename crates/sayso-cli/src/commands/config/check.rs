//! `sayso config check`: what would stop a door, and what is valid but probably not what was meant.

use std::path::{Path, PathBuf};

use sayso::{Config, Effect, Guard, KnownTool, Permission, visible};

const FILE: &str = "sayso.toml";

/// Fails as the doors would at their start. Warnings go to standard error.
pub fn check() -> miette::Result<String> {
    let guard = Guard::open()?;
    let (config, file) = (guard.config(), guard.home().join(FILE));
    sayso_mcp::Server::configured(&config)?;
    sayso_oauth::Callers::new(&guard)?;
    sayso_console::check_change(&config, &config)?;

    let mut doubts = unread_files(guard.home());
    doubts.extend(config.allow.iter().filter_map(idle_permission));
    doubts.extend(unmatched_tools(&config, &guard.tools()?));
    doubts.extend(unsplit_commands(&config));
    doubts.extend(missing_tls_files(&config, guard.home()));
    doubts.iter().for_each(|doubt| eprintln!("warning: {}", visible(doubt)));
    Ok(match file.exists() {
        true => format!("{} is sound.", file.display()),
        false => format!("There is no {}, so the defaults apply.", file.display()),
    })
}

/// Settings in the current folder, or under another name where there are none under the right one.
fn unread_files(home: &Path) -> Vec<String> {
    let file = home.join(FILE);
    let mut unread: Vec<PathBuf> = std::path::absolute(FILE).into_iter().filter(|path| path.exists()).collect();
    if !file.exists() {
        let names = home.read_dir().into_iter().flatten().flatten().map(|entry| entry.file_name());
        unread.extend(names.filter(|name| name.to_string_lossy().contains(".toml")).map(|name| home.join(name)));
    }
    unread.retain(|path| path.canonicalize().ok() != file.canonicalize().ok());
    unread.iter().map(|path| format!("{} is not read; settings go in {}", path.display(), file.display())).collect()
}

fn idle_permission(permission: &Permission) -> Option<String> {
    let bare_domain = permission.to.iter().find(|target| target.starts_with('@') && target.contains('.'));
    let why = match (permission.effect, bare_domain) {
        (Effect::Execute, _) => {
            "allows nothing, since a command is judged by what it does; `sayso why` prints the entry for one".to_owned()
        }
        (Effect::Spend, _) if permission.up_to.is_none() => "covers no amount, since it has no `up_to`".to_owned(),
        (_, Some(domain)) => format!("covers no address at {domain}; for those, write \"*{domain}\""),
        _ => return None,
    };
    Some(format!("{permission} {why}"))
}

/// A limit under a misspelt name limits nothing. A host's own tools are never listed, so this is no error.
fn unmatched_tools(config: &Config, known: &[KnownTool]) -> Vec<String> {
    let matched = known.iter().flat_map(|tool| config.settings_for(tool.server.as_deref(), tool.name()));
    let matched: Vec<_> = matched.map(|(name, _)| name).collect();
    let unmatched = config.tools.keys().filter(|name| !known.is_empty() && !matched.contains(&name.as_str()));
    unmatched.map(|name| format!("tools.{name:?} matches none of the tools that `sayso tools` lists so far")).collect()
}

fn unsplit_commands(config: &Config) -> impl Iterator<Item = String> {
    config.servers.iter().filter_map(|(name, server)| match server.command.as_slice() {
        [program] if program.contains(' ') && !Path::new(program).exists() => Some(format!(
            "the command of servers.{name} is one string; give each word its own, as in [\"npx\", \"-y\"]"
        )),
        _ => None,
    })
}

fn missing_tls_files(config: &Config, home: &Path) -> impl Iterator<Item = String> {
    let files = config.serve.tls.iter().flat_map(|tls| [&tls.certificate, &tls.key]).map(|name| home.join(name));
    files.filter(|path| !path.exists()).map(|path| format!("`sayso serve` needs {}, which is missing", path.display()))
}
