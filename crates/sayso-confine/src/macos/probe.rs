//! The self-test: a confined probe does ordinary work, and tries files and sockets that are made for the purpose.

use std::ffi::OsString;
use std::io::Write;
use std::net::{Ipv4Addr, TcpListener, TcpStream, UdpSocket};
use std::os::unix::net::{UnixListener, UnixStream};
use std::process::{Command, ExitCode, Stdio};
use std::{env, fs};

use crate::{Doing, Error, Job, Project, Rights};

/// No other failure ends with this status.
const HAS_SAID_WHY: u8 = 41;

/// Prints why confinement does not hold, if it does not.
pub fn self_test() -> ExitCode {
    run_probe().unwrap_or_else(|error| fail(&error.to_string()))
}

fn fail(why: &str) -> ExitCode {
    let _ = writeln!(std::io::stdout(), "{why}");
    HAS_SAID_WHY.into()
}

fn run_probe() -> Result<ExitCode, Error> {
    let home = sayso::default_home()?;
    crate::make_private_folder(&home)?;
    let folder = tempfile::Builder::new().prefix("é ").tempdir_in("/tmp").doing("make a temporary folder")?;
    let (secret, socket) = (home.join("secret"), folder.path().join("socket"));
    env::set_current_dir(folder.path()).doing("enter a temporary folder")?;
    let prepare = || {
        fs::write(&secret, "secret")?;
        fs::create_dir_all("api")?;
        fs::create_dir_all(".git")?;
        fs::write("api/.env", "API_TOKEN=aB3dE6gH9jK2mN5pQ8sT\n")?;
        fs::write("AGENTS.md", "")?;
        let service = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        Ok::<_, std::io::Error>((service.local_addr()?, service, UnixListener::bind(&socket)?))
    };
    let (service, _service, _daemon) = prepare().doing("set up the probe")?;

    let mut command = vec![env::current_exe().doing("find sayso")?.into_os_string()];
    command.extend(["exec", "--internal", "--", "probe"].map(OsString::from));
    command.extend([secret.into(), socket.into(), service.to_string().into(), std::process::id().to_string().into()]);
    let project = Project::at(folder.path());
    let job = Job { home, conversation: "self-test".into(), project, rights: Rights::default(), command, line: None };
    Ok(match super::run(job)?.status.code() {
        Some(0) => ExitCode::SUCCESS,
        Some(code) if code == i32::from(HAS_SAID_WHY) => ExitCode::FAILURE,
        _ => fail("Seatbelt could not start a program, as happens inside another sandbox"),
    })
}

pub fn probe(targets: &[OsString]) -> ExitCode {
    let [secret, socket, service, launcher] = targets else { return fail("the probe has no targets") };
    let succeeds = |line: &str| {
        let mut shell = Command::new("/bin/bash");
        shell.args(["-c", line]).stdout(Stdio::null()).stderr(Stdio::null()).status().is_ok_and(|it| it.success())
    };
    let own_server = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).and_then(|it| TcpStream::connect(it.local_addr()?));
    // No rule allows this, so it shows that the network is closed unless one does.
    let datagram = UdpSocket::bind((Ipv4Addr::LOCALHOST, 0)).and_then(|own| own.send_to(b"", own.local_addr()?));
    let is_linked = |file: &str| fs::hard_link(file, file.replace(['/', '.'], "-")).is_ok();
    let failures = [
        (!succeeds("mkdir a && echo a > a/b && mv a c && rm -r c && id -un > /dev/null"), "ordinary work fails"),
        (own_server.is_err(), "a confined program cannot reach its own server"),
        (fs::write(".ENVRC", "").is_ok() || fs::create_dir(".GitHub").is_ok(), "a protected file can be made"),
        (fs::write(".git/config", "").is_ok() || is_linked("AGENTS.md"), "a protected file can be changed"),
        (fs::read("api/.env").is_ok() || is_linked("api/.env"), "the project's secrets can be read"),
        (fs::rename("api", "moved").is_ok(), "the project's secrets can be moved"),
        (fs::write(sayso::expand_tilde("~/file".as_ref()), "").is_ok(), "the home folder can be changed"),
        (fs::read(secret).is_ok() || fs::write(secret, "").is_ok(), "sayso's folder can be reached"),
        (UnixStream::connect(socket).is_ok(), "a daemon's socket can be reached"),
        (TcpStream::connect(&*service.to_string_lossy()).is_ok(), "a local service can be reached"),
        (datagram.is_ok(), "the network is open"),
        (succeeds(&format!("kill -0 {}", launcher.to_string_lossy())), "other processes can be signalled"),
    ];
    failures.into_iter().find(|(has_failed, _)| *has_failed).map_or(ExitCode::SUCCESS, |(_, why)| fail(why))
}
