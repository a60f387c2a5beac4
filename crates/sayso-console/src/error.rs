use std::io;

/// Why the console failed. No message holds a link or a secret.
#[derive(Debug, thiserror::Error, miette::Diagnostic)]
#[non_exhaustive]
pub enum Error {
    #[error(transparent)]
    #[diagnostic(transparent)]
    Guard(#[from] sayso::Error),
    #[error(transparent)]
    #[diagnostic(transparent)]
    Staff(#[from] sayso_oauth::Error),
    #[error(transparent)]
    SavedWork(#[from] sayso_undo::Error),
    #[error("sayso.toml: [staff] needs `[approvals] console_url`, to which the provider sends people back")]
    StaffWithoutUrl,
    #[error("a change of `[approvals] console_url` takes a restart")]
    UrlChanged,
    #[error("the operating system gave no random bytes: {0}")]
    Random(getrandom::Error),
    #[error("could not serve the console: {0}")]
    Serve(#[source] io::Error),
    #[error(transparent)]
    #[diagnostic(transparent)]
    Channel(#[from] sayso_channels::Error),
}
