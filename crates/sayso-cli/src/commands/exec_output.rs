//! Claude Code lets no hook change the output of a command that fails. It collects that output in a file, so
//! `sayso exec` masks and scans it there before it exits. Pipes and terminals are left alone.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::PathBuf;

use sayso::{Door, Guard, Sender, ToolCall};
use sayso_confine::Job;

/// No host shows a model more. If the start of a longer output has to change, the rest is dropped.
const MOST_INSPECTED: u64 = 64 << 20;

/// The file in which a host collects a command's output and errors.
pub struct CollectedOutput {
    file: File,
    /// Where the command's part begins.
    start: u64,
    home: PathBuf,
    conversation: String,
    line: String,
}

impl CollectedOutput {
    /// Only a door's command has a `line`, and so an output that is meant for a model.
    pub fn of(job: &Job) -> Option<Self> {
        let (line, file) = (job.line.clone()?, standard_output().ok()?);
        let start = file.metadata().ok().filter(|about| about.is_file())?.len();
        Some(Self { file, start, home: job.home.clone(), conversation: job.conversation.clone(), line })
    }

    /// Leaves in the file only what the model may see.
    pub fn make_safe(mut self) -> io::Result<()> {
        let text = match self.inspect() {
            Ok(None) => return Ok(()),
            Ok(Some(text)) => text,
            Err(error) => format!("sayso withheld this command's output because it could not check it: {error}\n"),
        };
        self.file.set_len(self.start)?;
        self.file.seek(SeekFrom::Start(self.start))?;
        self.file.write_all(text.as_bytes())
    }

    /// The text to put in the output's place, if it must change.
    fn inspect(&self) -> Result<Option<String>, Box<dyn std::error::Error>> {
        let (mut reader, mut bytes) = (for_reading(&self.file)?, Vec::new());
        reader.seek(SeekFrom::Start(self.start))?;
        if reader.take(MOST_INSPECTED).read_to_end(&mut bytes)? == 0 {
            return Ok(None);
        }
        let guard = Guard::open_at(&self.home)?.for_chosen_tenant()?;
        let conversation = guard.conversation(Door::Hook, &self.conversation).in_folder(&std::env::current_dir()?);
        conversation.expect_result_of(&ToolCall::new("", "Bash", serde_json::json!({ "command": self.line })));
        let output = serde_json::to_string(&String::from_utf8_lossy(&bytes))?;
        let shown = conversation.observe_json(Sender::default(), &output)?.text;
        Ok(if shown == output { None } else { Some(serde_json::from_str(&shown)?) })
    }
}

#[cfg(unix)]
fn standard_output() -> io::Result<File> {
    Ok(std::os::fd::AsFd::as_fd(&io::stdout()).try_clone_to_owned()?.into())
}

#[cfg(not(unix))]
fn standard_output() -> io::Result<File> {
    Err(io::ErrorKind::Unsupported.into())
}

/// The host opened the file only for writing.
#[cfg(not(target_os = "macos"))]
fn for_reading(_: &File) -> io::Result<File> {
    File::open("/proc/self/fd/1")
}

#[cfg(target_os = "macos")]
fn for_reading(file: &File) -> io::Result<File> {
    File::open(<std::ffi::OsStr as std::os::unix::ffi::OsStrExt>::from_bytes(rustix::fs::getpath(file)?.as_bytes()))
}
