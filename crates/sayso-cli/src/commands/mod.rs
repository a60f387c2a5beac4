//! One module a command: its arguments, and `run`.

mod approve;
mod completions;
mod config;
mod console;
mod demo;
mod doctor;
mod engine;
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
mod run;
mod scan;
mod serve;
mod tools;
mod why;

use std::process::ExitCode;

#[derive(clap::Subcommand)]
pub enum Command {
    Completions(completions::Args),
    Demo(demo::Args),
    Doctor(doctor::Args),
    Init(init::Args),
    Login(login::Args),
    Man(man::Args),
    Mcp(mcp::Args),
    Engine(engine::Args),
    Why(why::Args),
    Replay(replay::Args),
    Tools(tools::Args),
    Config(config::Args),
    Lint(lint::Args),
    Hook(hook::Args),
    Scan(scan::Args),
    Run(run::Args),
    Serve(serve::Args),
    Console(console::Args),
    Approve(approve::Args),
    Permissions(permissions::Args),
    Pins(pins::Args),
    Log(log::Args),
    Keys(keys::Args),
}

impl Command {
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
            Self::Replay(args) => args.run(),
            Self::Tools(args) => args.run(),
            Self::Config(args) => args.run(),
            Self::Lint(args) => args.run(),
            Self::Hook(args) => args.run(),
            Self::Scan(args) => args.run(),
            Self::Run(args) => args.run(),
            Self::Serve(args) => args.run(),
            Self::Console(args) => args.run(),
            Self::Approve(args) => args.run(),
            Self::Permissions(args) => args.run(),
            Self::Pins(args) => args.run(),
            Self::Log(args) => args.run(),
            Self::Keys(args) => args.run(),
        }
    }
}
