//! Starts errands for a confined command. In the command's view, a small script stands in for each errand's program.

use std::ffi::{OsStr, OsString};
use std::fs;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::UnixStream;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, ExitStatus};

use rustix::process::Pid;
use serde::{Deserialize, Serialize};
use socket2::{Domain, SockAddr, Socket, Type};

use super::errand_plan::{self, Plan};
use super::launch::{self, Launch};
use super::sys::{self, Parent};
use super::zones::Zones;
use super::{alarm, publishing, view};
use crate::{Doing, Error, INSIDE};

const LONGEST_REQUEST: u64 = 4 << 20;

/// What a stand-in was started with.
#[derive(Serialize, Deserialize)]
pub struct Request {
    pub program: String,
    pub arguments: Vec<String>,
    pub folder: PathBuf,
    pub variables: Vec<(String, String)>,
}

/// Where one command's requests arrive. Other commands have no path to it.
pub struct Desk {
    socket: Socket,
    program: PathBuf,
}

fn own_folder() -> PathBuf {
    Path::new(INSIDE).join("command")
}

pub fn socket_path() -> PathBuf {
    own_folder().join("errands")
}

/// Where the stand-ins for an errand's callbacks are.
pub fn callbacks_folder() -> PathBuf {
    own_folder().join("callbacks")
}

impl AsFd for Desk {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.socket.as_fd()
    }
}

impl Desk {
    pub fn for_launch(launch: &Launch) -> Result<Option<Self>, Error> {
        if launch.job.rights.errands.is_empty()
            && launch.errand.as_ref().is_none_or(|errand| errand.callbacks.is_empty())
        {
            return Ok(None);
        }
        let socket = Socket::new(Domain::UNIX, Type::STREAM, None).doing("make a socket")?;
        Ok(Some(Self { socket, program: std::env::current_exe().doing("find sayso's program")? }))
    }

    /// Puts the socket and the stand-ins into the command's view.
    pub fn furnish(&self, launch: &Launch) -> io::Result<()> {
        self.socket.bind(&SockAddr::unix(socket_path())?)?;
        self.socket.listen(64)?;
        let sayso = own_folder().join("sayso");
        view::show(&self.program, &sayso)?;
        let stand_in = |folder: PathBuf, program: &Path| {
            let (path, program) = (folder.join(program.file_name().unwrap_or_default()), program.to_string_lossy());
            let program = shlex::try_quote(&program).map_err(io::Error::other)?;
            fs::create_dir_all(folder)?;
            fs::write(
                &path,
                format!("#!/bin/sh\nexec {} exec --internal -- errand {program} \"$@\"\n", sayso.display()),
            )?;
            fs::set_permissions(path, fs::Permissions::from_mode(0o755))
        };
        launch
            .job
            .rights
            .errands
            .programs()
            .try_for_each(|program| stand_in(own_folder().join("bin"), program.as_ref()))?;
        launch
            .errand
            .iter()
            .flat_map(|errand| &errand.callbacks)
            .try_for_each(|program| stand_in(callbacks_folder(), program))
    }

    pub fn serve_one(&self, launch: &Launch, zones: &Zones) {
        let Ok((connection, _)) = self.socket.accept() else { return };
        let connection = UnixStream::from(std::os::fd::OwnedFd::from(connection));
        let _ = sys::fork(Parent::This, || {
            let status = serve(&connection, launch, zones).unwrap_or_else(|error| {
                alarm::say(&format!("sayso: {error}"));
                Some(ExitStatus::from_raw(126 << 8))
            });
            let code = status.map(|status| status.code().unwrap_or(128 + status.signal().unwrap_or(0)) as u8);
            (&connection).write_all(code.as_slice()).map_or(1, |()| 0)
        });
    }
}

/// Runs what is asked for, if it is an errand.
fn serve(connection: &UnixStream, launch: &Launch, zones: &Zones) -> Result<Option<ExitStatus>, Error> {
    let streams: [_; 3] = sys::receive_files(connection).doing("hear an errand")?;
    let mut line = String::new();
    BufReader::new(connection.take(LONGEST_REQUEST)).read_line(&mut line).doing("hear an errand")?;
    let request: Request = serde_json::from_str(&line).doing("hear an errand")?;
    for (number, stream) in (0..).zip(streams) {
        sys::set_stream(number, stream).doing("take an errand's streams")?;
    }
    Ok(match errand_plan::plan(launch, zones, &request)? {
        None => None,
        Some(Plan::Confined { launch, pause }) => {
            let ending = launch.run(Some(connection));
            // The errand's supervisor has a copy, and may live on.
            let _ = pause.map(|pause| pause.unlock());
            Some(ending?.status)
        }
        Some(Plan::Unconfined(mut command)) => {
            sys::block_signals(&[]).doing("pass on signals")?;
            let child = command.spawn().doing(format_args!("run {}", command.get_program().display()))?;
            Some(launch::wait(Pid::from_child(&child), &launch::take_signals()?, Some(connection), None)?)
        }
    })
}

/// The work of a stand-in. A call that is no errand goes to the real program, as confined as its caller.
pub fn ask_for(program: &OsStr, arguments: &[OsString]) -> Result<ExitCode, Error> {
    let search_path = std::env::var_os("PATH").unwrap_or_default();
    let folders = std::env::split_paths(&search_path).filter(|folder| !folder.starts_with(INSIDE));
    let real = folders.map(|folder| folder.join(program)).find(|path| path.is_file());
    if let (Some(path), Some(rehearsal)) = (&real, publishing::rehearsal(program, arguments)) {
        let status = Command::new(path).args(rehearsal).status().doing(format_args!("run {}", program.display()))?;
        if !status.success() {
            return Ok((status.code().unwrap_or(1) as u8).into());
        }
    }
    if let Ok(code) = request(program, arguments) {
        return Ok(code.into());
    }
    match real {
        Some(path) => Err(Command::new(path).arg0(program).args(arguments).exec())
            .doing(format_args!("run {}", program.display())),
        None => {
            alarm::say(&format!("{}: command not found", program.display()));
            Ok(127.into())
        }
    }
}

fn request(program: &OsStr, arguments: &[OsString]) -> io::Result<u8> {
    let text = |word: &OsStr| word.to_str().map(str::to_owned).ok_or(io::ErrorKind::InvalidData);
    let variables = std::env::vars_os().filter_map(|(name, value)| text(&name).ok().zip(text(&value).ok())).collect();
    let arguments = arguments.iter().map(|word| text(word)).collect::<Result<_, _>>()?;
    let request = Request { program: text(program)?, arguments, folder: std::env::current_dir()?, variables };
    let mut desk = UnixStream::connect(socket_path())?;
    sys::send_files(&desk, &[io::stdin().as_fd(), io::stdout().as_fd(), io::stderr().as_fd()])?;
    desk.write_all((serde_json::to_string(&request)? + "\n").as_bytes())?;
    let mut code = [0];
    desk.read_exact(&mut code).map(|()| u8::from_ne_bytes(code))
}
