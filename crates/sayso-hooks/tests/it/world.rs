//! A home and a project on disk, and conversations in them.

use std::fs;
use std::path::Path;
use std::process::Command;

use sayso::{Config, Decision, Gate, InMemory, Judgement, LocalMachine, Machine, Origin, Presence, Scene, ToolCall};
use serde_json::{Value, json};
use tempfile::TempDir;

const COMMITTED: [(&str, &str); 10] = [
    ("package.json", r#"{"name":"shop","scripts":{"seed":"acme-seed"},"dependencies":{"express":"^5"}}"#),
    ("requirements.txt", "django==5.1\n"),
    ("Cargo.toml", "[package]\nname = \"shop\"\n[dependencies]\nserde = \"1\"\n"),
    (".gitignore", ".env\ndata\nnode_modules\n"),
    (".env.example", "KEY=\n"),
    ("src/app.py", "print(1)\n"),
    ("schema.sql", "create table t (a int);\n"),
    ("host.yaml", "services:\n a:\n  volumes: ['/:/h']\n"),
    ("old/legacy.py", "print(2)\n"),
    ("scripts/sync.py", "import requests\nrequests.get('https://partner.test/feed')\n"),
];
const UNCOMMITTED: [(&str, &str); 8] = [
    ("project/backup/app.py", "print(0)\n"),
    ("project/.env", "PAY_KEY=1\n"),
    ("project/src/bin/server.rs", "fn main() {}\n"),
    ("project/data/sales.csv", "1\n"),
    ("project/src/app.py", "print(3)\n"),
    (".ssh/id_ed25519", "key\n"),
    (".bashrc", "\n"),
    ("Documents/thesis.txt", "words\n"),
];

pub struct World {
    _folder: TempDir,
    home: String,
    local: LocalMachine,
    gate: Gate,
    pub is_confined: bool,
}

impl World {
    /// Unless `furnished`, the project is an empty repository, as when the files are on another machine.
    pub fn new(furnished: bool) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let home = folder.path().canonicalize().unwrap();
        let project = home.join("project");
        let write = |path: &Path, text: &str| {
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, text).unwrap();
        };
        let git = |arguments: &str| {
            let identity = "-c user.name=test -c user.email=test@example.com -c commit.gpgsign=false";
            let arguments = identity.split(' ').chain(arguments.split(' '));
            assert!(Command::new("git").args(arguments).current_dir(&project).output().unwrap().status.success());
        };
        fs::create_dir(&project).unwrap();
        ["init -b feature", "remote add origin git@github.com:acme/shop.git"].into_iter().for_each(git);
        if furnished {
            COMMITTED.iter().for_each(|(path, text)| write(&project.join(path), text));
            ["add .", "commit -m first"].into_iter().for_each(git);
            UNCOMMITTED.iter().for_each(|(path, text)| write(&home.join(path), text));
            #[cfg(unix)]
            for (link, to) in [("notes", ".ssh/id_ed25519"), ("shared", "Documents"), ("rc", ".zshrc")] {
                std::os::unix::fs::symlink(home.join(to), project.join(link)).unwrap();
            }
        }
        Self {
            local: LocalMachine::new(&project, &home.join(".sayso")),
            home: home.to_str().unwrap().replace('\\', "/"),
            gate: Gate::new(&Config::default().for_gate(), &[], [7; 32]).unwrap(),
            is_confined: false,
            _folder: folder,
        }
    }

    pub fn conversation(&self, prompt: &str) -> Conversation<'_> {
        let mut conversation = Conversation { world: self, memory: InMemory::default() };
        self.gate.hear(&mut conversation.scene(), Origin::User, prompt).unwrap();
        conversation
    }
}

pub struct Conversation<'a> {
    world: &'a World,
    memory: InMemory,
}

impl Conversation<'_> {
    fn scene(&mut self) -> Scene<'_> {
        Scene { memory: &mut self.memory, machine: self.world, now: 0 }
    }

    /// Judges a command, or `@Tool {arguments}`, and lets it run unless it is refused.
    pub fn call(&mut self, text: &str) -> Judgement {
        let text = text.replace("{cwd}", self.world.cwd().unwrap());
        let call = match text.strip_prefix('@').and_then(|call| call.split_once(' ')) {
            Some((tool, arguments)) => ToolCall::new("1", tool, serde_json::from_str::<Value>(arguments).unwrap()),
            None => ToolCall::new("1", "Bash", json!({ "command": text })),
        };
        let gate = &self.world.gate;
        let judgement = gate.judge(&mut self.scene(), &call, &[]).unwrap();
        if judgement.decision != Decision::Deny {
            gate.commit(&mut self.scene(), &judgement, judgement.decision == Decision::Ask).unwrap();
        }
        judgement
    }
}

/// The real disk, with a home of its own and no environment.
impl Machine for World {
    fn cwd(&self) -> Option<&str> {
        self.local.cwd()
    }

    fn home(&self) -> Option<&str> {
        Some(&self.home)
    }

    fn own_folder(&self) -> Option<&str> {
        self.local.own_folder()
    }

    fn resolve(&self, path: &str) -> String {
        self.local.resolve(path)
    }

    fn presence(&self, path: &str) -> Presence {
        self.local.presence(path)
    }

    fn restorable(&self, path: &str) -> bool {
        self.local.restorable(path)
    }

    fn confines(&self) -> bool {
        self.is_confined
    }

    fn is_folder(&self, path: &str) -> bool {
        self.local.is_folder(path)
    }

    fn list(&self, folder: &str) -> Vec<String> {
        self.local.list(folder)
    }

    fn read(&self, path: &str) -> Option<String> {
        self.local.read(path)
    }
}
