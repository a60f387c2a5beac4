//! One module a command: its arguments, and `run`.

mod allow;
mod approve;
mod check;
mod completions;
mod config;
mod console;
mod demo;
mod doctor;
mod engine;
mod exec;
mod exec_output;
mod held;
mod hook;
mod init;
mod keys;
mod lint;
mod log;
mod login;
mod man;
mod mcp;
mod permissions;
mod pins;
mod replay;
mod review;
mod run;
mod scan;
mod serve;
mod tools;
mod undo;
mod why;

use std::ffi::OsString;
use std::process::ExitCode;

// The help lists them in this order: first steps, doors, answering and reviewing, settings, checks of files.
#[derive(clap::Subcommand)]
pub enum Command {
    Demo(demo::Args),
    Init(init::Args),
    Doctor(doctor::Args),
    Mcp(mcp::Args),
    Run(run::Args),
    Serve(serve::Args),
    Hook(hook::Args),
    Exec(exec::Args),
    Engine(engine::Args),
    Approve(approve::Args),
    Console(console::Args),
    Log(log::Args),
    Why(why::Args),
    Undo(undo::Args),
    Held(held::Args),
    Check(check::Args),
    Allow(allow::Args),
    Permissions(permissions::Args),
    Review(review::Args),
    Tools(tools::Args),
    Pins(pins::Args),
    Replay(replay::Args),
    Config(config::Args),
    Login(login::Args),
    Keys(keys::Args),
    Scan(scan::Args),
    Lint(lint::Args),
    Completions(completions::Args),
    Man(man::Args),
}

impl Command {
    /// Knows the command lines that every tool call waits for. Building the parser would take a tenth of their time.
    pub fn without_parser(arguments: &[OsString]) -> Option<Self> {
        match arguments {
            [_, name, host] if name == "hook" => Some(Self::Hook(hook::Args { host: host.to_str()?.parse().ok()? })),
            [_, name, rest @ ..] if name == "exec" => exec::Args::usual(rest).map(Self::Exec),
            _ => None,
        }
    }

    pub fn run(self) -> miette::Result<ExitCode> {
        match self {
            Self::Completions(args) => args.run(),
            Self::Demo(args) => args.run(),
            Self::Doctor(args) => args.run(),
            Self::Init(args) => args.run(),
            Self::Login(args) => args.run(),
            Self::Man(args) => args.run(),
            Self::Mcp(args) => args.run(),
            Self::Engine(args) => args.run(),
            Self::Why(args) => args.run(),
            Self::Undo(args) => args.run(),
            Self::Replay(args) => args.run(),
            Self::Tools(args) => args.run(),
            Self::Config(args) => args.run(),
            Self::Lint(args) => args.run(),
            Self::Hook(args) => args.run(),
            Self::Exec(args) => args.run(),
            Self::Scan(args) => args.run(),
            Self::Run(args) => args.run(),
            Self::Serve(args) => args.run(),
            Self::Console(args) => args.run(),
            Self::Approve(args) => args.run(),
            Self::Held(args) => args.run(),
            Self::Check(args) => args.run(),
            Self::Allow(args) => args.run(),
            Self::Permissions(args) => args.run(),
            Self::Review(args) => args.run(),
            Self::Pins(args) => args.run(),
            Self::Log(args) => args.run(),
            Self::Keys(args) => args.run(),
        }
    }
}
