use std::net::{Ipv4Addr, SocketAddr};
use std::process::ExitCode;

use axum::http::StatusCode;
use miette::IntoDiagnostic;
use sayso::config::{CONSOLE_PATH, CONSOLE_PORT};
use sayso::{Config, Guard};
use sayso_mcp::Sessions;
use sayso_oauth::Callers;
use sayso_proxy::{Options, Upstream, Vendor};
use sayso_serve::Server;

/// Serve the model API proxy, the console, the capability key set and the configured MCP servers over HTTP
///
/// SIGHUP reloads the settings. SIGTERM stops it once the calls under way are done.
#[derive(clap::Args)]
pub struct Args {
    /// A port on this machine, or an address and port such as 0.0.0.0:7297
    #[arg(long, value_name = "ADDRESS", value_parser = address, default_value_t = loopback(CONSOLE_PORT))]
    listen: SocketAddr,

    /// Move /metrics to this port or address, which also serves /healthz and /readyz, over plain HTTP
    #[arg(long, value_name = "ADDRESS", value_parser = address)]
    monitor: Option<SocketAddr>,

    /// Another server for anthropic, openai or gemini, by the base URL that an SDK would be given
    #[arg(long, value_name = "PROVIDER=URL")]
    upstream: Vec<Upstream>,

    /// When a call would ask, have the agent's own provider, key and model read what the user asked for
    #[arg(long)]
    planner: bool,
}

impl Args {
    pub fn run(self) -> miette::Result<ExitCode> {
        let guard = Guard::open()?;
        sayso_channels::keep_announcing(&guard)?;
        guard.keep_indexed();
        let runtime = tokio::runtime::Runtime::new().into_diagnostic()?;
        let served = runtime.block_on(self.serve(guard));
        // A question may still be waiting for an answer that nothing needs any more.
        runtime.shutdown_background();
        served.map(|()| ExitCode::SUCCESS)
    }

    async fn serve(self, guard: Guard) -> miette::Result<()> {
        let server = Server::bind(&guard, self.listen, self.monitor, objection)?;
        let (address, sessions) = (server.address(), Sessions::default());
        let options = Options { upstreams: self.upstream, folder: None, plans: self.planner };
        let routes = sayso_mcp::router(guard.clone(), address, sessions.clone())?
            .merge(sayso_proxy::router(guard.clone(), address, options)?)
            .merge(sayso_console::router(&guard, address)?)
            .fallback(no_such_path);
        introduce(&guard.config(), &server);
        let finish = async {
            sayso_channels::stop_holding();
            sessions.finish().await;
        };
        server.run(routes, finish, sessions.close()).await;
        Ok(())
    }
}

/// Most such requests come from an SDK whose base URL lacks the provider's name.
async fn no_such_path() -> (StatusCode, String) {
    let bases = Vendor::ALL.map(|vendor| vendor.base_url("")).join(", ");
    let others = format!("MCP is at /mcp, and the console at {CONSOLE_PATH}");
    (StatusCode::NOT_FOUND, format!("sayso serves nothing here. The model APIs' base URLs end in {bases}. {others}\n"))
}

fn objection(old: &Config, new: &Config) -> Option<String> {
    let of_callers = Callers::check_change(&old.callers, &new.callers).err().map(|error| error.to_string());
    of_callers.or(sayso_console::check_change(old, new).err().map(|error| error.to_string()))
}

fn introduce(config: &Config, server: &Server) {
    let origin = server.origin();
    let mut lines = vec![format!("sayso is listening on {origin}")];
    lines.extend(server.monitor_address().map(|address| format!("Metrics: http://{address}/metrics")));
    lines.extend(Vendor::ALL.map(|vendor| format!("{}={}", vendor.variable(), vendor.base_url(&origin))));
    if config.servers.values().any(|server| server.url.is_some() || !server.command.is_empty()) {
        lines.push(format!("MCP: {origin}/mcp"));
    }
    if !server.address().ip().is_loopback() && config.callers.keys.is_empty() && config.callers.issuer.is_none() {
        lines.push("The proxy refuses every request until sayso.toml has [callers].".to_owned());
    }
    lines.push(match &config.approvals.console_url {
        Some(url) => format!("Console: {}{CONSOLE_PATH}", url.0.origin().ascii_serialization()),
        None if server.address().ip().is_loopback() && config.serve.tls.is_none() => {
            format!("Console: {origin}{CONSOLE_PATH}")
        }
        None => "Console: for this machine only, until sayso.toml has `[approvals] console_url`".to_owned(),
    });
    lines.push(match &config.staff {
        Some(staff) => format!("Staff sign in through {}.", staff.issuer),
        None => "Sign in with `sayso console`.".to_owned(),
    });
    eprintln!("{}", lines.join("\n"));
}

fn loopback(port: u16) -> SocketAddr {
    (Ipv4Addr::LOCALHOST, port).into()
}

fn address(text: &str) -> Result<SocketAddr, &'static str> {
    let port = text.strip_prefix("localhost:").unwrap_or(text).parse().map(loopback);
    port.or_else(|_| text.parse()).map_err(|_| "expected a port, or an IP address and port such as 0.0.0.0:7297")
}
