//! What a yes lasts for in a host's dialog, which has no "always".

use std::path::Path;

use sayso_gate::{Assessment, Effect, Kind, Permission, SERVER_TO_READ};

use crate::{Conversation, Error, Question};

/// The tools by which an agent drives a browser.
const BROWSER_TOOLS: &str = "browser_";

/// A question shows no more actions than this, and a yes lasts only for what was shown.
pub(crate) const MOST_ACTIONS_SHOWN: usize = 3;

/// What a plain yes covers for the rest of the conversation. It is never a send, payment, deletion or grant outside the
/// agent's own pages.
pub(crate) enum Lasting {
    /// Opening a site, or reading a file or a server.
    Reading(Permission),
    Package(Permission),
    /// Using a development server in the browser. The agent writes those pages anyway.
    Browser {
        server: Option<String>,
        site: String,
    },
}

impl Conversation {
    /// Gives the permissions that a yes to the question about this call stands for. Use it only once the host has run a
    /// call whose question was left to it.
    pub fn remember_yes(&self, question: &Question) -> Result<(), Error> {
        self.step(|step| {
            let permissions = question.remembered();
            for permission in &permissions {
                step.log(&question.call.tool, &crate::Event::Granted { grant: serde_json::to_value(permission)? })?;
            }
            step.grant(&permissions, false, "the host's dialog")
        })
    }
}

impl Question {
    /// The permissions that a plain yes gives for the rest of the conversation.
    pub fn remembered(&self) -> Vec<Permission> {
        self.lasting().into_iter().flat_map(Lasting::permissions).collect()
    }

    pub(crate) fn lasting(&self) -> Vec<Lasting> {
        let always = &self.judgement.always;
        if always.is_empty() || always.len() > MOST_ACTIONS_SHOWN {
            return Vec::new();
        }
        if let Some(site) = self.development_site() {
            return vec![Lasting::Browser { server: self.call.server.clone(), site }];
        }
        let is_command = self.judgement.actions.iter().any(|action| action.effect == Effect::Execute);
        let lasting = |permission: &Permission| {
            let is_about = |argument| is_command && permission.arguments.keys().eq([argument]);
            match permission.effect {
                Effect::Read => Some(Lasting::Reading(self.through_any_tool(permission).unwrap_or(permission.clone()))),
                Effect::Fetch => Some(Lasting::Reading(permission.clone())),
                Effect::Unknown if is_about(SERVER_TO_READ) => Some(Lasting::Reading(permission.clone())),
                Effect::Unknown if is_about("package") => Some(Lasting::Package(permission.clone())),
                _ => None,
            }
        };
        always.iter().filter_map(lasting).collect()
    }

    /// A file of the project is the same file, whichever tool reads it.
    fn through_any_tool(&self, exact: &Permission) -> Option<Permission> {
        let (folder, files) = (self.folder.as_ref()?, exact.targets().cloned().collect::<Vec<_>>());
        let is_plain =
            |file: &String| Path::new(file).starts_with(folder) && !file.contains(['*', '?', '[', '{', '\\']);
        (self.call.server.is_none() && !files.is_empty() && files.iter().all(is_plain))
            .then(|| Permission { by_hand: true, ..Permission::new(Effect::Read, files) })
    }

    /// The site on this machine that a browser is to open or act on, if that is all that the call does.
    fn development_site(&self) -> Option<String> {
        let [Assessment { effect: Effect::Fetch | Effect::Send, arguments, .. }] = self.judgement.actions.as_slice()
        else {
            return None;
        };
        let mut targets = arguments.iter().filter(|argument| argument.target.is_some());
        let page = targets.next().filter(|page| page.target == Some(Kind::Url) && targets.next().is_none())?;
        let url = url::Url::parse(&page.value).ok()?;
        let (host, port) = (url.host_str()?, url.port().filter(|port| *port >= 1024)?);
        let is_plain = |server: &String| server.chars().all(|c| c.is_alphanumeric() || "-_.".contains(c));
        let is_browser = self.call.tool.starts_with(BROWSER_TOOLS) && self.call.server.as_ref().is_some_and(is_plain);
        (is_browser && ["localhost", "127.0.0.1"].contains(&host)).then(|| format!("{host}:{port}"))
    }
}

impl Lasting {
    fn permissions(self) -> Vec<Permission> {
        match self {
            Self::Reading(permission) | Self::Package(permission) => vec![permission],
            Self::Browser { server, site } => {
                let permit = |effect| Permission {
                    server: server.clone(),
                    tool: Some(format!("{BROWSER_TOOLS}*")),
                    by_hand: true,
                    ..Permission::new(effect, vec![site.clone()])
                };
                vec![permit(Effect::Fetch), permit(Effect::Send)]
            }
        }
    }

    /// Reads after "allows".
    pub(crate) fn in_words(&self) -> String {
        match self {
            Self::Reading(Permission { effect: Effect::Fetch, .. }) => "opening that site".to_owned(),
            Self::Reading(Permission { effect: Effect::Read, .. }) => "reading that place".to_owned(),
            Self::Reading(_) => "reading from that server".to_owned(),
            Self::Package(_) => "installing and running that package".to_owned(),
            Self::Browser { site, .. } => format!("opening and using {site} in the browser"),
        }
    }
}
