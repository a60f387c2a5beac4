use std::process::ExitCode;

use miette::{Context, IntoDiagnostic, bail, miette};
use sayso::{Guard, visible};
use sayso_oauth::{SignIn, SignInOptions};
use sayso_setup::Computer;
use url::Url;

const SECRET_VARIABLE: &str = "SAYSO_CLIENT_SECRET";

/// Sign in to a remote MCP server
///
/// sayso keeps and renews the tokens, and the agent never holds them. A client secret is read from
/// SAYSO_CLIENT_SECRET.
#[derive(clap::Args)]
pub struct Args {
    /// The server's URL, or its name in sayso.toml or in an agent's settings
    server: String,
    /// Forget the sign-in, and revoke it at the issuer
    #[arg(long)]
    logout: bool,
    /// Print the address, and open no browser
    #[arg(long)]
    no_browser: bool,
    /// Ask for this scope in place of those that the server names
    #[arg(long)]
    scope: Vec<String>,
    /// Narrow the token of one tool's calls to these scopes
    #[arg(long, value_name = "TOOL=SCOPES", value_parser = tool_scope)]
    tool_scope: Vec<(String, String)>,
    /// A client that you registered, or the URL of a client metadata document
    #[arg(long, value_name = "ID")]
    client_id: Option<String>,
    /// Where the browser returns to, on this machine [default: a free port]
    #[arg(long, value_name = "URL")]
    redirect_uri: Option<Url>,
    /// Use this issuer, whichever the server names
    #[arg(long, value_name = "URL")]
    issuer: Option<String>,
}

impl Args {
    pub fn run(self) -> miette::Result<ExitCode> {
        let guard = Guard::open()?;
        let url = locate(&guard, &self.server)?;
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().into_diagnostic()?;
        if self.logout {
            match runtime.block_on(sayso_oauth::sign_out(&guard, &url))? {
                Some(true) => eprintln!("Signed out, and the issuer revoked the tokens."),
                Some(false) => {
                    eprintln!("Signed out. The issuer did not revoke the tokens, so they last until they expire.")
                }
                None => eprintln!("You were not signed in."),
            }
        } else {
            runtime.block_on(self.sign_in(&guard, &url))?;
        }
        Ok(ExitCode::SUCCESS)
    }

    async fn sign_in(self, guard: &Guard, url: &Url) -> miette::Result<()> {
        let options = SignInOptions {
            client_secret: self.client_id.as_ref().and(std::env::var(SECRET_VARIABLE).ok()).map(Into::into),
            client_id: self.client_id,
            redirect_uri: self.redirect_uri,
            issuer: self.issuer,
            scopes: self.scope.iter().flat_map(|scopes| scopes.split_whitespace()).map(str::to_owned).collect(),
            tool_scopes: self.tool_scope.into_iter().collect(),
        };
        let sign_in = SignIn::begin(guard, url, options).await?;
        eprintln!("To sign in to {}, open:\n\n{}\n", url.origin().ascii_serialization(), sign_in.url());
        if !sign_in.scope().is_empty() {
            eprintln!("It asks for: {}", visible(sign_in.scope()));
        }
        if !self.no_browser {
            // The address is printed either way.
            let _ = open::that_detached(sign_in.url().as_str());
        }
        let signed_in = sign_in.finish().await?;
        eprintln!("Signed in.");
        if !signed_in.scope.is_empty() {
            eprintln!("Granted: {}", visible(&signed_in.scope));
        }
        if signed_in.narrows {
            eprintln!("Each call gets a token narrowed to what it needs.");
        }
        if !signed_in.refreshes {
            eprintln!("The issuer gave no refresh token: sign in again when this one expires.");
        }
        Ok(())
    }
}

fn locate(guard: &Guard, server: &str) -> miette::Result<Url> {
    let configured = guard.config().servers.get(server).and_then(|settings| settings.url.clone());
    let addresses = match configured.or_else(|| server.contains("://").then(|| server.to_owned())) {
        Some(address) => vec![address],
        None => sayso_setup::remote_urls(&Computer::current()?, server),
    };
    match addresses.as_slice() {
        [address] if !address.contains("${") => {
            Url::parse(address).into_diagnostic().context("the server's URL is not valid")
        }
        [] => Err(miette!(help = "Give its URL.", "no remote server is called {}", visible(server))),
        _ => bail!(help = "Give its URL.", "{} may stand for more than one address", visible(server)),
    }
}

fn tool_scope(text: &str) -> Result<(String, String), &'static str> {
    let pair = text.split_once('=').filter(|(tool, scopes)| !tool.is_empty() && !scopes.trim().is_empty());
    pair.map(|(tool, scopes)| (tool.to_owned(), scopes.to_owned())).ok_or("write it as send_email=mail:send")
}
