//! What the gate may know of the machine that tools act on.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Presence {
    Present,
    Absent,
    /// The gate cannot look there.
    Unknown,
}

/// Answers about files. Every path is absolute, with forward slashes. The defaults know nothing.
pub trait Machine {
    /// Where relative paths start.
    fn cwd(&self) -> Option<&str> {
        None
    }

    /// What `~` stands for.
    fn home(&self) -> Option<&str> {
        None
    }

    /// The folder of sayso's own configuration and state.
    fn own_folder(&self) -> Option<&str> {
        None
    }

    /// Whether a shell command will run inside limits that the operating system enforces.
    fn confines(&self) -> bool {
        false
    }

    /// The path with symbolic links followed, as far as it exists.
    fn resolve(&self, path: &str) -> String {
        path.to_owned()
    }

    /// Whether something is at the path.
    fn presence(&self, _path: &str) -> Presence {
        Presence::Unknown
    }

    /// Whether removing the path loses nothing: it is build output, or version control can restore it.
    fn restorable(&self, _path: &str) -> bool {
        false
    }

    /// Whether a folder is known to be at the path.
    fn is_folder(&self, _path: &str) -> bool {
        false
    }

    /// When what is at the path was made, in seconds since the Unix epoch.
    fn made_at(&self, _path: &str) -> Option<u64> {
        None
    }

    /// The names in a folder.
    fn list(&self, _folder: &str) -> Vec<String> {
        Vec::new()
    }

    /// The text of a small file.
    fn read(&self, _path: &str) -> Option<String> {
        None
    }

    /// A variable of the environment that the agent's commands start with.
    fn variable(&self, _name: &str) -> Option<String> {
        None
    }
}

/// For tools that act somewhere the gate cannot look.
pub struct NoMachine;

impl Machine for NoMachine {}
