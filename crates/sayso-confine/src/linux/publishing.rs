//! `cargo publish` and `npm publish` as errands. Both would run the project's code beside the registry's token.

use std::ffi::{OsStr, OsString};
use std::fs;
use std::path::{Path, PathBuf};

use url::Url;

use super::errand_hosts;
use super::errand_plan::{self, Plan};
use super::errands::{self, Request};
use super::launch::{Launch, Variables};
use super::zones::Zones;
use crate::errand::Errands;
use crate::{Job, Rights};

/// npm hands this on to the scripts that it starts.
pub const NPM_SHELL: &str = "npm_config_script_shell";

/// Under `publishConfig`, a package can change any of npm's settings. These choose no program.
const PLAIN_NPM_SETTINGS: [&str; 4] = ["access", "tag", "registry", "provenance"];

/// A registry that takes this command's crate. Only the supervisor has the token.
#[derive(Clone)]
pub struct Upload {
    pub url: Url,
    pub token: String,
}

/// npm's scripts are sent back to run without its rights.
pub fn with_npm(mut launch: Launch, zones: &Zones, request: &Request) -> Option<Plan> {
    let manifest = request.folder.ancestors().find_map(|folder| fs::read(folder.join("package.json")).ok());
    let manifest: serde_json::Value = manifest.and_then(|text| serde_json::from_slice(&text).ok()).unwrap_or_default();
    let mut settings = manifest.get("publishConfig").and_then(|settings| settings.as_object()).into_iter().flatten();
    if !settings.all(|(key, _)| PLAIN_NPM_SETTINGS.contains(&key.as_str()) || key.ends_with(":registry")) {
        return None;
    }
    let shell = format!("--script-shell={}", errands::callbacks_folder().join("sh").display());
    launch.job.command.insert(1, shell.into());
    launch.errand.as_mut()?.callbacks.push("/bin/sh".into());
    errand_hosts::allow_npm_registries(&mut launch, &zones.git(), &request.arguments);
    Some(Plan::Confined { launch: launch.into(), pause: None })
}

/// The arguments with which the stand-in first builds the crate, without rights, as `cargo publish` would.
pub fn rehearsal(program: &OsStr, arguments: &[OsString]) -> Option<Vec<OsString>> {
    let has = |words: &[&str]| arguments.iter().any(|given| words.iter().any(|word| given == word));
    let builds = program == "cargo" && has(&["publish"]) && !has(&["--no-verify", "--dry-run", "-n", "--help"]);
    builds.then(|| [arguments, &["--dry-run".into()]].concat())
}

/// cargo only packs and uploads. It starts outside the project, whose settings could name programs to run.
pub fn with_cargo(parent: &Launch, program: PathBuf, mut variables: Variables, request: &Request) -> Option<Plan> {
    let has = |word: &str| request.arguments.iter().any(|given| given == word);
    if has("--dry-run") || has("-n") {
        return None;
    }
    let mut command = errand_plan::command(program.into(), request);
    command.extend((!has("--no-verify")).then(|| "--no-verify".into()));
    match command.iter_mut().skip_while(|word| **word != "--manifest-path").nth(1) {
        Some(manifest) => *manifest = request.folder.join(&*manifest).into(),
        None => command.extend(["--manifest-path".into(), nearest(&request.folder, "Cargo.toml")?.into()]),
    }
    if let Some(channel) = toolchain(&request.folder) {
        variables.entry("RUSTUP_TOOLCHAIN".into()).or_insert(channel.into());
    }
    let (mut rights, mut uploads) = (Rights { errands: Errands::default(), ..parent.job.rights.clone() }, Vec::new());
    for (variable, upload) in cargo_registries(&variables) {
        variables.insert(variable.clone().into(), "added-by-sayso".into());
        rights.variables.push(variable);
        uploads.push(upload);
    }
    let job = Job { command, rights, ..parent.job.clone() };
    Some(Plan::Confined { launch: Launch { uploads, ..Launch::plain(job, "/".into(), variables) }.into(), pause: None })
}

fn nearest(folder: &Path, name: &str) -> Option<PathBuf> {
    folder.ancestors().map(|folder| folder.join(name)).find(|path| path.is_file())
}

fn toolchain(folder: &Path) -> Option<String> {
    let settings = table(&nearest(folder, "rust-toolchain.toml")?);
    let channel = settings.get("toolchain")?.get("channel")?.as_str()?;
    (!channel.contains('/')).then(|| channel.to_owned())
}

fn table(path: &Path) -> toml::Table {
    fs::read_to_string(path).ok().and_then(|text| text.parse().ok()).unwrap_or_default()
}

/// Those that the user is signed in to, each with the variable in which cargo looks for its token.
fn cargo_registries(variables: &Variables) -> Vec<(String, Upload)> {
    let set = |name: &str| Some(variables.get(OsStr::new(name))?.to_str()?.to_owned());
    let home = set("CARGO_HOME").map_or_else(|| sayso::expand_tilde("~/.cargo".as_ref()), Into::into);
    let (settings, credentials) = (table(&home.join("config.toml")), table(&home.join("credentials.toml")));
    let text = |section: Option<&toml::Value>, key: &str| Some(section?.get(key)?.as_str()?.to_owned());

    let crates_io = (Some("https://crates.io".to_owned()), text(credentials.get("registry"), "token"));
    let mut registries = vec![("CARGO_REGISTRY_TOKEN".to_owned(), crates_io)];
    for (name, registry) in settings.get("registries").and_then(toml::Value::as_table).into_iter().flatten() {
        let variable = format!("CARGO_REGISTRIES_{}_TOKEN", name.to_uppercase().replace('-', "_"));
        let token = text(credentials.get("registries").and_then(|all| all.get(name)), "token");
        registries.push((variable, (text(Some(registry), "index"), token)));
    }
    let upload = |(variable, (address, token)): (String, (Option<String>, Option<String>))| {
        let (url, token) = (Url::parse(address?.trim_start_matches("sparse+")).ok()?, set(&variable).or(token)?);
        Some((variable, Upload { url, token }))
    };
    registries.into_iter().filter_map(upload).collect()
}
