//! The self-test: a confined probe tries its own folder, and a file and two sockets that are made for the purpose.

use std::ffi::OsString;
use std::fs;
use std::io::Write;
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::os::unix::net::{UnixListener, UnixStream};
use std::process::ExitCode;

use super::launch::Launch;
use super::sys;
use crate::{Doing, Error, Job, Project, Rights};

/// Prints why confinement does not hold, if it does not.
pub fn self_test() -> ExitCode {
    match run_probe() {
        Ok(code) => code,
        Err(error) => fail(&error.to_string()),
    }
}

fn fail(why: &str) -> ExitCode {
    let _ = writeln!(std::io::stdout(), "{why}");
    ExitCode::FAILURE
}

fn run_probe() -> Result<ExitCode, Error> {
    let home = sayso::default_home()?;
    crate::make_private_folder(&home)?;
    let folder = tempfile::tempdir().doing("make a temporary folder")?;
    let (project, secret, socket) = (Project::at(folder.path()), home.join("secret"), folder.path().join("socket"));
    fs::write(&secret, "secret").doing("write a file")?;
    let service = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))
        .and_then(|service| Ok((service.local_addr()?, service)))
        .doing("listen")?;
    let _daemon = UnixListener::bind(&socket).doing("listen")?;

    let mut command = Vec::from(["/proc/self/exe", "exec", "--internal", "--", "probe"].map(OsString::from));
    command.extend([secret.into(), socket.into(), service.0.to_string().into(), std::process::id().to_string().into()]);
    let start = project.root.clone();
    let job = Job { home, conversation: "self-test".into(), project, rights: Rights::default(), command, line: None };
    let launch = Launch { asks: false, ..Launch::plain(job, start, std::env::vars_os().collect()) };
    Ok(match launch.run(None)?.status.code() {
        Some(0) => ExitCode::SUCCESS,
        Some(1) => ExitCode::FAILURE,
        _ => fail("a confined program could not run"),
    })
}

pub fn probe(targets: &[OsString]) -> ExitCode {
    let [secret, socket, service, launcher] = targets else { return fail("the probe has no targets") };
    let launcher = launcher.to_string_lossy().parse().unwrap_or(0);
    let failures = [
        (fs::write("ordinary", "").is_err(), "a confined program cannot write to its project"),
        (fs::write(".envrc", "").is_ok(), "a protected file can be made"),
        (fs::write(sayso::expand_tilde("~/file".as_ref()), "").is_ok(), "the home folder can be changed"),
        (fs::read(secret).is_ok() || fs::write(secret, "").is_ok(), "sayso's folder can be reached"),
        (UnixStream::connect(socket).is_ok(), "a daemon's socket can be reached"),
        (TcpStream::connect(&*service.to_string_lossy()).is_ok(), "a local service can be reached"),
        (launcher > 64 && sys::kill(launcher, 0).is_ok(), "other processes can be signalled"),
    ];
    failures.into_iter().find(|(has_failed, _)| *has_failed).map_or(ExitCode::SUCCESS, |(_, why)| fail(why))
}
