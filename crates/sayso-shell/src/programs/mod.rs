//! Programs whose arguments need more thought than a profile can hold. A profile names its handler.

mod awk;
mod compilers;
mod compose;
mod containers;
mod copying;
mod databases;
mod forge;
mod git;
mod http;
mod jq;
mod output;
mod processes;
mod remote;
mod runners;
mod search;
mod sed;
mod work;

use serde::Deserialize;

pub use self::processes::KNOWS_OWN_JOB;
use super::Reader;
use super::invoke::Call;

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Handler {
    None,
    Echo,
    Printf,
    Cat,
    Tee,
    /// `pwd`, `dirname`, `mktemp` and the like.
    PathTool,
    Copy,
    Dd,
    Tar,
    Unpack,
    Patch,
    ApplyPatch,
    Shell,
    Interpreter,
    Env,
    Xargs,
    Find,
    Fd,
    Search,
    Jq,
    Serve,
    Sed,
    Awk,
    Kill,
    FindProcesses,
    Sudo,
    Make,
    /// Its subcommand is another program.
    Subcommand,
    Cut,
    Yq,
    StopContainer,
    InspectContainer,
    Compose,
    Compiler,
    Goals,
    /// A framework's tool, whose subcommands the project may add to.
    Tasks,
    Git,
    Forge,
    ForgeApi,
    Curl,
    Wget,
    Httpie,
    Socket,
    Lookup,
    Open,
    Ssh,
    Transfer,
    Container,
    Cluster,
    Database,
}

impl Handler {
    /// Whether it runs the command or script among the operands itself.
    pub fn runs_operands(self) -> bool {
        matches!(self, Self::Shell | Self::Env | Self::Sudo | Self::Xargs | Self::Ssh | Self::Container)
    }

    /// Runs after the roles of the call's arguments have been played.
    pub fn handle(self, reader: &mut Reader<'_>, call: &mut Call<'_>) {
        let handle = match self {
            Self::None => return,
            Self::Echo => output::echo,
            Self::Printf => output::printf,
            Self::Cat => output::cat,
            Self::Tee => output::tee,
            Self::PathTool => output::path_tool,
            Self::Copy => copying::copy,
            Self::Dd => copying::dd,
            Self::Tar => copying::tar,
            Self::Unpack => copying::unpack,
            Self::Patch => copying::patch,
            Self::ApplyPatch => copying::apply_patch,
            Self::Shell => runners::shell,
            Self::Interpreter => runners::interpreter,
            Self::Env => runners::env,
            Self::Xargs => runners::xargs,
            Self::Find => runners::find,
            Self::Fd => runners::fd,
            Self::Search => search::search,
            Self::Jq => jq::jq,
            Self::Serve => http::serve,
            Self::Sed => sed::sed,
            Self::Awk => awk::awk,
            Self::Kill => processes::kill,
            Self::FindProcesses => processes::find_processes,
            Self::Sudo => runners::sudo,
            Self::Make => runners::make,
            Self::Subcommand => runners::subcommand,
            Self::Cut => search::cut,
            Self::Yq => jq::yq,
            Self::StopContainer => containers::stop,
            Self::InspectContainer => containers::inspect,
            Self::Compose => compose::compose,
            Self::Compiler => compilers::compiler,
            Self::Goals => compilers::goals,
            Self::Tasks => runners::tasks,
            Self::Git => git::git,
            Self::Forge => forge::forge,
            Self::ForgeApi => forge::forge_api,
            Self::Curl => http::curl,
            Self::Wget => http::wget,
            Self::Httpie => http::httpie,
            Self::Socket => http::socket,
            Self::Lookup => http::lookup,
            Self::Open => http::open,
            Self::Ssh => remote::ssh,
            Self::Transfer => remote::transfer,
            Self::Container => containers::container,
            Self::Cluster => containers::cluster,
            Self::Database => databases::database,
        };
        handle(reader, call);
    }
}
