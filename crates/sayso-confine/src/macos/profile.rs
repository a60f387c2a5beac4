//! The rules that sayso adds to the library's profile, which lets a command read and start programs, and nothing else.
//!
//! Of two rules that match, Seatbelt obeys the later.

use std::fs;
use std::path::{Path, PathBuf};

use crate::project::real;
use crate::rights::Extent;
use crate::{Error, Job, lists};

/// What a person allows when a command has failed for want of a host. Seatbelt cannot tell one from another.
pub const NETWORK: &str = "the network";

/// Any other service could act for the command, as `open` and `launchctl` have theirs do.
const SERVICES: [&str; 6] = [
    "com.apple.system.opendirectoryd.libinfo",
    "com.apple.system.opendirectoryd.membership",
    "com.apple.system.notification_center",
    "com.apple.system.logger",
    "com.apple.logd",
    "com.apple.bsd.dirhelper",
];

/// These check certificates and find name servers.
const NETWORK_SERVICES: [&str; 3] = [
    "com.apple.trustd.agent",
    "com.apple.SystemConfiguration.configd",
    "com.apple.SystemConfiguration.DNSConfiguration",
];

/// Under `~/Library`.
const CREDENTIALS: &str = "Keychains,Cookies,Safari,Mail,Messages,Containers,Group Containers,Application Support/Claude,\
    Application Support/Google,Application Support/Firefox,Application Support/BraveSoftware,Application Support/Microsoft Edge,\
    Application Support/Slack,Application Support/Code/User/globalStorage,Application Support/Cursor/User/globalStorage";

const LARGEST_SETTINGS: u64 = 1 << 20;
/// How many folders at each of the two levels below the project's are searched for secrets.
const MOST_FOLDERS: usize = 128;

/// What the profile needs to know of the machine.
pub struct Surroundings {
    pub home: PathBuf,
    pub temporary: Vec<PathBuf>,
    /// The folders on `PATH`.
    pub programs: Vec<PathBuf>,
    /// The ports on which something listens already.
    pub ports: Vec<u16>,
}

pub fn rules(job: &Job, around: &Surroundings) -> Result<Vec<String>, Error> {
    let mut rules = vec![
        "(deny mach-lookup)".to_owned(),
        services(&SERVICES),
        // It would type into the user's shell.
        "(deny file-ioctl (ioctl-command TIOCSTI))".to_owned(),
    ];
    rules.extend(writing(job, around)?);
    rules.extend(hiding(job, around)?);
    rules.extend(reaching(job, around));
    Ok(rules)
}

fn writing(job: &Job, around: &Surroundings) -> Result<Vec<String>, Error> {
    let root = &job.project.root;
    let mut rules =
        vec![r#"(allow file-write-data (regex #"^/dev/(null|zero|tty|ttys[0-9]+|ptmx|fd/[0-9]+)$"))"#.to_owned()];
    for folder in &around.temporary {
        rules.push(rule("allow file-write*", "subpath", folder)?);
    }
    rules.extend([rule("deny file-write*", "subpath", &around.home)?, rule("allow file-write*", "subpath", root)?]);
    for path in &job.rights.frozen {
        rules.push(rule("deny file-write*", "subpath", path)?);
    }
    // Seatbelt cannot tell a folder's ordinary or new files from the others.
    for change in job.rights.changes.iter().filter(|change| !around.home.starts_with(&change.path)) {
        match change.extent {
            Extent::Permitted => rules.push(rule("allow file-write*", "subpath", &change.path)?),
            Extent::OrdinaryFiles if !change.path.starts_with(root) => {
                rules.push(rule("allow file-write*", "literal", &change.path)?);
            }
            _ => {}
        }
    }
    // Also among temporary files, since a folder can be moved from there into the project.
    for name in lists::words("obeyed_anywhere").chain([".git"]) {
        rules.push(format!(r#"(deny file-write* (regex #"/{}(/|$)"))"#, in_any_case(name)?));
    }
    let top = in_any_case(text(root)?)?;
    for name in lists::words("obeyed_at_top") {
        rules.push(format!(r#"(deny file-write* (regex #"^{top}/{}(/|$)"))"#, in_any_case(name)?));
    }
    for folder in around.programs.iter().filter(|folder| folder.starts_with(root)) {
        let names: Result<Vec<_>, _> = lists::words("programs_that_hosts_start").map(in_any_case).collect();
        rules.push(format!(
            r#"(deny file-write* (regex #"^{}/({})$"))"#,
            in_any_case(text(folder)?)?,
            names?.join("|")
        ));
    }
    rules.extend(pinning(root)?);
    for change in job.rights.changes.iter().filter(|change| change.extent == Extent::Everything) {
        rules.push(rule("allow file-write*", "subpath", &change.path)?);
    }
    Ok(rules)
}

fn hiding(job: &Job, around: &Surroundings) -> Result<Vec<String>, Error> {
    let of_macos = CREDENTIALS.split(',').map(|name| around.home.join("Library").join(name));
    let settings = lists::paths("masked").chain(settings_in(&job.project.root)).filter(|path| holds_secrets(path));
    let secrets = lists::paths("credentials").chain(of_macos).chain(settings).map(|path| real(&path));
    let mut rules = Vec::new();
    for path in secrets.filter(|path| !job.rights.shows(path)).chain([real(&job.home)]) {
        rules.push(rule("deny file-read* file-write*", "subpath", &path)?);
        if path.starts_with(&job.project.root) {
            rules.extend(pinning(&path)?);
        }
    }
    Ok(rules)
}

fn reaching(job: &Job, around: &Surroundings) -> Vec<String> {
    let mut rules = vec![
        "(allow system-socket (socket-domain AF_INET) (socket-domain AF_INET6) (socket-domain AF_UNIX))".to_owned(),
        r#"(allow network-bind network-inbound (local ip "localhost:*"))"#.to_owned(),
        r#"(allow network-outbound (remote tcp "localhost:*"))"#.to_owned(),
    ];
    if job.rights.reach.iter().any(|place| place == NETWORK) {
        rules.push(r#"(allow network-outbound (remote ip "*:*") (path "/private/var/run/mDNSResponder"))"#.to_owned());
        rules.push(services(&NETWORK_SERVICES));
        return rules;
    }
    let older = around.ports.iter().map(|port| format!("localhost:{port}"));
    let closed = older.filter(|place| !job.rights.reach.contains(place));
    rules.extend(closed.map(|place| format!(r#"(deny network-outbound (remote tcp "{place}"))"#)));
    rules
}

/// The listening ports in the output of `netstat -an -p tcp`.
pub fn listening(netstat: &str) -> Vec<u16> {
    let listeners = netstat.lines().filter(|line| line.contains("LISTEN"));
    listeners.filter_map(|line| line.split_whitespace().nth(3)?.rsplit('.').next()?.parse().ok()).collect()
}

/// A rule goes by its path, so no folder above that may be renamed.
fn pinning(path: &Path) -> Result<Vec<String>, Error> {
    path.ancestors().map(|folder| rule("deny file-write-unlink", "literal", folder)).collect()
}

fn settings_in(root: &Path) -> Vec<PathBuf> {
    let (mut level, mut found) = (vec![root.to_owned()], Vec::new());
    for _ in 0..3 {
        for entry in std::mem::take(&mut level).iter().flat_map(fs::read_dir).flatten().flatten() {
            let name = entry.file_name().to_string_lossy().into_owned();
            if !entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                found.extend(lists::has("masked_in_project", &name).then(|| entry.path()));
            } else if level.len() < MOST_FOLDERS && !name.starts_with('.') && !lists::has("not_obeyed_inside", &name) {
                level.push(entry.path());
            }
        }
    }
    found
}

fn holds_secrets(path: &Path) -> bool {
    let is_small = fs::metadata(path).is_ok_and(|file| file.is_file() && file.len() <= LARGEST_SETTINGS);
    let Some(bytes) = is_small.then(|| fs::read(path).ok()).flatten() else { return false };
    let (text, mut values) = (String::from_utf8_lossy(&bytes), sayso::secrets::Values::default());
    values.add_file(&text);
    !values.into_masks().find(&text).is_empty()
}

fn services(names: &[&str]) -> String {
    names.iter().fold("(allow mach-lookup".to_owned(), |rule, name| format!(r#"{rule} (global-name "{name}")"#)) + ")"
}

fn rule(effect: &str, filter: &str, path: &Path) -> Result<String, Error> {
    Ok(format!(r#"({effect} ({filter} "{}"))"#, text(path)?))
}

/// A command can choose a folder's name, so none may end the string that it stands in.
fn text(path: &Path) -> Result<&str, Error> {
    let text = path.to_str().filter(|text| !text.contains(|c: char| c.is_control() || "\"\\".contains(c)));
    text.ok_or_else(|| unspellable(&path.to_string_lossy()))
}

/// A pattern for `name`, as the file system compares names.
fn in_any_case(name: &str) -> Result<String, Error> {
    let letter = |c: char| match c {
        '^' | '[' | ']' => Err(unspellable(name)),
        _ if c.is_ascii_alphabetic() => Ok(format!("[{}{}]", c.to_ascii_lowercase(), c.to_ascii_uppercase())),
        _ if ".*+?(){}|$".contains(c) => Ok(format!("[{c}]")),
        _ => Ok(c.to_string()),
    };
    name.chars().map(letter).collect()
}

fn unspellable(path: &str) -> Error {
    Error::Unavailable(format!("a Seatbelt profile cannot name {}", sayso::visible(path)))
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;
    use crate::{Need, Project, Rights};

    fn rules_in(root: &Path, rights: Rights) -> Result<Vec<String>, Error> {
        let (home, project) = (PathBuf::from("/Users/ann"), Project { root: root.into() });
        let job =
            Job { home: home.join("sayso"), conversation: "one".into(), project, rights, command: vec![], line: None };
        let ports = listening("tcp4 0 0 127.0.0.1.5432 *.* LISTEN\ntcp4 0 0 10.0.0.2.50000 1.2.3.4.443 ESTABLISHED");
        rules(&job, &Surroundings { home, temporary: vec!["/private/tmp".into()], programs: vec![], ports })
    }

    #[test]
    fn what_is_denied_comes_after_what_is_allowed() {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path().canonicalize().unwrap();
        fs::create_dir(root.join("api")).unwrap();
        fs::write(root.join("api/.env"), "API_TOKEN=aB3dE6gH9jK2mN5pQ8sT\n").unwrap();
        fs::write(root.join(".env"), "PORT=3000\n").unwrap();
        let rules = rules_in(&root, Rights::default()).unwrap();
        let at = |part: &str| rules.iter().position(|rule| rule.contains(part));

        let project = at(&format!(r#"(allow file-write* (subpath "{}"))"#, root.display()));
        assert!(project.is_some() && at("[.][gG][iI][tT](/|$)") > project && at("/Users/ann/sayso") > project);
        assert!(at("/api/.env") > project && at(r#"/api"))"#) > project);
        assert_eq!(at(&format!("{}/.env", root.display())), None);
        assert!(at("localhost:5432") > at(r#"(remote tcp "localhost:*")"#));
        assert_eq!((at("localhost:50000"), at("*:*")), (None, None));
    }

    #[test]
    fn only_a_yes_opens_the_network_and_no_name_adds_a_rule() {
        let mut rights = Rights::default();
        rights.add(&Need::Reach(NETWORK.into()));
        assert!(rules_in(Path::new("/work"), rights).unwrap().iter().any(|rule| rule.contains("*:*")));
        assert!(rules_in(Path::new("/a\"))(allow default"), Rights::default()).is_err());
    }
}
