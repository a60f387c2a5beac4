use std::net::{Ipv4Addr, SocketAddr};
use std::process::ExitCode;

use axum::serve::ListenerExt;
use miette::{IntoDiagnostic, WrapErr};
use sayso::Guard;
use sayso::config::{CONSOLE_PATH, CONSOLE_PORT};
use sayso_proxy::{Options, Upstream, Vendor};
use tokio::net::TcpListener;

/// Serve the model API proxy, the console, the capability key set and the configured MCP servers over HTTP
#[derive(clap::Args)]
pub struct Args {
    /// A port on this machine, or an address and port such as 0.0.0.0:7297
    #[arg(long, value_name = "ADDRESS", value_parser = address, default_value_t = loopback(CONSOLE_PORT))]
    listen: SocketAddr,

    /// Another server for anthropic, openai or gemini, by the base URL that an SDK would be given
    #[arg(long, value_name = "PROVIDER=URL")]
    upstream: Vec<Upstream>,
}

impl Args {
    pub fn run(self) -> miette::Result<ExitCode> {
        let guard = Guard::open()?;
        sayso_console::keep_announcing(&guard)?;
        let runtime = tokio::runtime::Runtime::new().into_diagnostic()?;
        let served = runtime.block_on(serve(guard, self.listen, self.upstream));
        // A question may still be waiting for an answer that nothing needs any more.
        runtime.shutdown_background();
        served.map(|()| ExitCode::SUCCESS)
    }
}

async fn serve(guard: Guard, address: SocketAddr, upstreams: Vec<Upstream>) -> miette::Result<()> {
    let listener = (TcpListener::bind(address).await.into_diagnostic())
        .wrap_err_with(|| format!("could not listen on {address}; choose another address with --listen"))?;
    let address = listener.local_addr().into_diagnostic()?;
    let routes = sayso_console::router(guard.clone(), address)?.merge(sayso_mcp::router(guard.clone(), address)?);
    let routes = routes.merge(sayso_proxy::router(guard.clone(), address, Options { upstreams, folder: None })?);

    eprintln!("sayso is listening on http://{address}");
    for vendor in Vendor::ALL {
        eprintln!("{}={}", vendor.variable(), vendor.base_url(&format!("http://{address}")));
    }
    match &guard.config().approvals.console_url {
        Some(url) => eprintln!("Console: {}{CONSOLE_PATH}", url.0.origin().ascii_serialization()),
        None if address.ip().is_loopback() => eprintln!("Console: http://{address}{CONSOLE_PATH}"),
        None => eprintln!("Console: as localhost only, until sayso.toml has `[approvals] console_url`"),
    }
    eprintln!("Sign in with `sayso console`.");

    // Event streams never end, so there is no waiting for connections to close.
    tokio::select! {
        served = listen(listener, routes) => served.into_diagnostic(),
        stopped = stop_signal() => stopped.into_diagnostic(),
    }
}

/// Small events must not wait for the client's acknowledgement of the last.
pub(super) async fn listen(listener: TcpListener, routes: axum::Router) -> std::io::Result<()> {
    axum::serve(listener.tap_io(|connection| drop(connection.set_nodelay(true))), routes).await
}

async fn stop_signal() -> std::io::Result<()> {
    #[cfg(unix)]
    let mut terminate = tokio::signal::unix::signal(tokio::signal::unix::SignalKind::terminate())?;
    #[cfg(windows)]
    let mut terminate = tokio::signal::windows::ctrl_close()?;
    tokio::select! {
        interrupted = tokio::signal::ctrl_c() => interrupted,
        _ = terminate.recv() => Ok(()),
    }
}

fn loopback(port: u16) -> SocketAddr {
    (Ipv4Addr::LOCALHOST, port).into()
}

fn address(text: &str) -> Result<SocketAddr, &'static str> {
    let port = text.strip_prefix("localhost:").unwrap_or(text).parse().map(loopback);
    port.or_else(|_| text.parse()).map_err(|_| "expected a port, or an IP address and port such as 0.0.0.0:7297")
}
