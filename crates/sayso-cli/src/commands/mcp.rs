use std::ffi::OsString;
use std::io::IsTerminal;
use std::path::PathBuf;
use std::process::ExitCode;

use sayso::Guard;
use sayso_mcp::{Gateway, Server};

const SHORTEST_SECRET: usize = 20;

/// Guard an MCP server, or all configured ones, for a client on standard input and output
#[derive(clap::Args)]
pub struct Args {
    /// The server's name in the log and under [servers] in sayso.toml. Given alone, guards that configured server
    #[arg(long)]
    name: Option<String>,
    /// Guard the HTTP server at this address
    #[arg(long, conflicts_with = "command")]
    url: Option<String>,
    /// A header for the HTTP server; may be repeated. Here and in the URL, {env:NAME} stands for a variable
    #[arg(long = "header", value_name = "NAME: VALUE", requires = "url")]
    headers: Vec<String>,
    /// The conversation of calls that name none [default: Claude Code's session, or one for this process]
    #[arg(long, value_name = "ID", env = "SAYSO_CONVERSATION")]
    conversation: Option<String>,
    /// The largest message in either direction [default: 64 MiB, or as in sayso.toml]
    #[arg(long, value_name = "BYTES")]
    max_message_bytes: Option<usize>,
    /// The program that is the server, and its arguments
    #[arg(trailing_var_arg = true)]
    command: Vec<OsString>,
}

impl Args {
    pub fn run(self) -> miette::Result<ExitCode> {
        let guard = Guard::open()?;
        let server = self.server(&guard)?;
        let mut gateway = Gateway::new(guard);
        gateway.settings.max_message_bytes = self.max_message_bytes.unwrap_or(gateway.settings.max_message_bytes);
        if std::io::stdin().is_terminal() {
            eprintln!(
                "sayso is waiting for an MCP client on standard input. Put this command in your agent's settings."
            );
        }
        let named = self.conversation.into_iter().chain(std::env::var("CLAUDE_CODE_SESSION_ID"));
        sayso_mcp::serve_stdio(&gateway, server, named.into_iter().find(|id| !id.is_empty()))?;
        Ok(ExitCode::SUCCESS)
    }

    fn server(&self, guard: &Guard) -> miette::Result<Option<Server>> {
        let (config, name) = (&guard.config(), self.name.clone());
        if let Some(url) = &self.url {
            let headers: Vec<_> = self.headers.iter().map(|header| fill(header, guard)).collect::<Result<_, _>>()?;
            // Not clap's own check, whose error would quote the value.
            let headers: Option<Vec<_>> = headers.iter().map(|header| header.split_once(':')).collect();
            let headers = headers.ok_or_else(|| miette::miette!("a header is given as 'NAME: VALUE'"))?;
            return Ok(Some(Server::url(config, name, &fill(url, guard)?, headers)?));
        }
        if !self.command.is_empty() {
            check_program(&self.command)?;
            return Ok(Some(Server::command(config, name, &self.command)?));
        }
        let Some(name) = name else { return Ok(None) };
        let servers = Server::configured(config)?;
        let server = servers.iter().find(|server| server.name() == name).ok_or_else(|| {
            let help = match servers.iter().map(Server::name).collect::<Vec<_>>().join(", ").as_str() {
                "" => "give the server's command after `--`, or its address with --url".to_owned(),
                names => format!("it has {names}"),
            };
            miette::miette!(help = help, "sayso.toml has no [servers.{name}] with a command or a URL")
        })?;
        Ok(Some(server.clone()))
    }
}

/// Two slips that would otherwise show as a missing file. Neither is quoted, since it may hold a key.
fn check_program(command: &[OsString]) -> miette::Result<()> {
    let [program] = command else { return Ok(()) };
    let text = program.to_string_lossy();
    if text.starts_with("http://") || text.starts_with("https://") {
        miette::bail!(help = "use `sayso mcp --url URL`", "the server's command is an address");
    }
    let is_in = |folder: PathBuf| folder.join(program).exists();
    let is_on_path = || std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default()).any(is_in);
    // Windows adds the extension itself, and its paths often have spaces.
    if cfg!(unix) && text.contains(' ') && !is_in(PathBuf::new()) && !is_on_path() {
        let help = "give each word as an argument of its own: sayso mcp -- npx -y PACKAGE";
        miette::bail!(help = help, "the server's command is one argument with spaces, and no such program exists");
    }
    Ok(())
}

/// Fills in each `{env:NAME}`: other users can read a process's arguments, but not its variables.
fn fill(text: &str, guard: &Guard) -> miette::Result<String> {
    let mut parts = text.split("{env:");
    let mut filled = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        let (name, rest) =
            part.split_once('}').ok_or_else(|| miette::miette!("a variable is given as {{env:NAME}}"))?;
        let value =
            std::env::var(name).map_err(|_| miette::miette!("the variable {} is not set", sayso::visible(name)))?;
        // A short value is a setting, such as a region, and may rightly appear in results.
        if value.len() >= SHORTEST_SECRET {
            guard.conceal(name, &value.as_str().into())?;
        }
        filled.extend([&value, rest]);
    }
    Ok(filled)
}
