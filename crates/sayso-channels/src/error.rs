use std::io;

/// Why a channel failed. No message holds a link or a secret.
#[derive(Debug, thiserror::Error, miette::Diagnostic)]
#[non_exhaustive]
pub enum Error {
    #[error(transparent)]
    #[diagnostic(transparent)]
    Guard(#[from] sayso::Error),
    #[error(transparent)]
    Page(Box<dyn std::error::Error + Send + Sync>),
    #[error("could not start to announce questions: {0}")]
    Start(#[source] io::Error),
    #[error("could not start `{0}`: {1}")]
    Launch(String, io::Error),
    #[error("there is no desktop to open a browser on")]
    NoDesktop,
    #[error("the browser is turned off by `[approvals] browser` in sayso.toml")]
    BrowserOff,
    #[error("the webhook's secret must be `whsec_` and at least 24 bytes in Base64")]
    #[diagnostic(help("make one with: echo whsec_$(openssl rand -base64 32)"))]
    WebhookSecret,
    #[error("the webhook was not delivered: {0}")]
    Webhook(String),
}

/// Reports a failure that must not stop the call it concerns.
pub fn warn(error: &impl std::fmt::Display) {
    use io::Write;
    let _ = writeln!(io::stderr(), "sayso: {error}");
}
