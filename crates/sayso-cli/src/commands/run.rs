use std::ffi::OsString;
use std::net::Ipv4Addr;
use std::path::Path;
use std::process::{ExitCode, ExitStatus};
use std::sync::atomic::{AtomicBool, Ordering};

use miette::{IntoDiagnostic, WrapErr};
use sayso::Guard;
use sayso_proxy::{Options, Upstream, Vendor};
use sayso_serve::{Listener, Stop};
use tokio::process::{Child, Command};

/// Run a program with its model API calls going through sayso
#[derive(clap::Args)]
pub struct Args {
    /// Another server for anthropic, openai or gemini. A base URL that the environment sets already counts as one
    #[arg(long, value_name = "PROVIDER=URL")]
    upstream: Vec<Upstream>,

    /// When a call would ask, have the agent's own provider, key and model read what the user asked for
    #[arg(long)]
    planner: bool,

    /// The program and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "COMMAND")]
    command: Vec<OsString>,
}

impl Args {
    pub fn run(self) -> miette::Result<ExitCode> {
        let guard = Guard::open()?;
        let status = tokio::runtime::Runtime::new().into_diagnostic().and_then(|runtime| {
            let status = runtime.block_on(self.supervise(guard));
            // A question may still be waiting for an answer that nothing needs any more.
            runtime.shutdown_background();
            status
        })?;
        #[cfg(unix)]
        let code = status.code().or(std::os::unix::process::ExitStatusExt::signal(&status).map(|signal| 128 + signal));
        #[cfg(not(unix))]
        let code = status.code();
        Ok(code.and_then(|code| u8::try_from(code).ok()).map_or(ExitCode::FAILURE, ExitCode::from))
    }

    async fn supervise(self, guard: Guard) -> miette::Result<ExitStatus> {
        let mut upstreams = Vec::new();
        let variables = || {
            let of_vendor = |vendor: Vendor| vendor.other_variables().iter().copied().chain([vendor.variable()]);
            Vendor::ALL.into_iter().flat_map(move |vendor| of_vendor(vendor).map(move |name| (vendor, name)))
        };
        for (vendor, name) in variables() {
            if let Some(url) = variable(name) {
                upstreams.push(format!("{}={url}", vendor.name()).parse::<Upstream>().wrap_err(name)?);
            }
        }
        upstreams.extend(self.upstream);
        let listener = Listener::bind(&guard, (Ipv4Addr::LOCALHOST, 0).into())?;
        let (address, folder) = (listener.address(), Some(std::env::current_dir().into_diagnostic()?));
        let routes = sayso_proxy::router(guard, address, Options { upstreams, folder, plans: self.planner })?;
        static WAS_USED: AtomicBool = AtomicBool::new(false);
        let routes = routes.layer(axum::middleware::map_request(async |request: axum::extract::Request| {
            WAS_USED.store(true, Ordering::Relaxed);
            request
        }));
        tokio::spawn(listener.serve(routes));

        let origin = format!("http://{address}");
        let (program, arguments) = self.command.split_first().ok_or_else(|| miette::miette!("no command"))?;
        // The allocator turns huge pages off, which the agent and all that it starts would inherit.
        #[cfg(target_os = "linux")]
        rustix::thread::disable_transparent_huge_pages(false).ok();
        // Windows finds `codex.cmd` only by its whole name.
        #[cfg(windows)]
        let program: &OsString = &which::which(program).map_or_else(|_| program.clone(), Into::into);
        let mut command = Command::new(program);
        let to_set = variables().filter(|(vendor, name)| *name == vendor.variable() || variable(name).is_some());
        command.envs(to_set.map(|(vendor, name)| (name, vendor.base_url(&origin))));
        // A company's proxy cannot reach this machine's loopback.
        if ["HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY"].into_iter().any(|name| in_either_case(name).is_some()) {
            let direct = match in_either_case("NO_PROXY") {
                Some(all) if all == "*" => all,
                Some(hosts) => format!("{hosts},{}", address.ip()),
                None => address.ip().to_string(),
            };
            command.env("NO_PROXY", &direct).env("no_proxy", &direct);
        }
        // Codex takes its base URL from its settings only.
        if Path::new(program).file_stem().is_some_and(|name| name == "codex") {
            command.args(["-c", &format!("openai_base_url=\"{}\"", Vendor::OpenAi.base_url(&origin))]);
        }
        let child = command.args(arguments).spawn().into_diagnostic();
        let status = wait(child.wrap_err_with(|| format!("could not run {}", program.display()))?).await;
        if !WAS_USED.load(Ordering::Relaxed) {
            eprintln!("sayso: no request came through the proxy. A program that sets its own base URL is not guarded.");
        }
        status.into_diagnostic()
    }
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

fn in_either_case(name: &str) -> Option<String> {
    variable(&name.to_ascii_lowercase()).or_else(|| variable(name))
}

/// The proxy outlives the program. The terminal sends an interrupt to both; a request to terminate is passed on.
async fn wait(mut child: Child) -> std::io::Result<ExitStatus> {
    let mut stop = Stop::new()?;
    loop {
        tokio::select! {
            status = child.wait() => return status,
            terminates = stop.next() => if terminates {
                #[cfg(unix)]
                if let Some(id) = child.id().and_then(|id| rustix::process::Pid::from_raw(id.try_into().ok()?)) {
                    rustix::process::kill_process(id, rustix::process::Signal::TERM)?;
                }
            }
        }
    }
}
