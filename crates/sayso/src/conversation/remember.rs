//! What a yes lasts for in a host's dialog, which has no "always".

use sayso_gate::{Assessment, Effect, Kind, Permission};

use crate::{Conversation, Error, Question};

/// The tools by which an agent drives a browser.
const BROWSER_TOOLS: &str = "browser_";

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
    ///
    /// They are for reading, or for using a development server in the browser: the agent writes those pages anyway.
    pub fn remembered(&self) -> Vec<Permission> {
        let always = &self.judgement.always;
        if let Some(site) = self.development_site().filter(|_| !always.is_empty()) {
            let permit = |effect| Permission {
                server: self.call.server.clone(),
                tool: Some(format!("{BROWSER_TOOLS}*")),
                by_hand: true,
                ..Permission::new(effect, vec![site.clone()])
            };
            return vec![permit(Effect::Fetch), permit(Effect::Send)];
        }
        let only_reads = always.iter().all(|permission| matches!(permission.effect, Effect::Read | Effect::Fetch));
        if only_reads { always.clone() } else { Vec::new() }
    }

    /// The site on this machine that a browser is to open or act on, if that is all that the call does.
    pub(crate) fn development_site(&self) -> Option<String> {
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
