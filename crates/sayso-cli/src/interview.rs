//! The questions of `sayso init`.

use std::io::{self, IsTerminal, Write};

use sayso::Permission;
use sayso_setup::{Answers, Client, Error};

use crate::terminal::excerpt;

/// Anyone can get an address at these, so allowing one would allow an attacker.
const PUBLIC_MAIL: [&str; 16] = [
    "163",
    "aol",
    "fastmail",
    "gmail",
    "gmx",
    "googlemail",
    "hotmail",
    "icloud",
    "live",
    "outlook",
    "proton",
    "protonmail",
    "qq",
    "yahoo",
    "yandex",
    "zoho",
];

pub struct Interview {
    pub takes_defaults: bool,
    pub declines_sandbox: bool,
    pub declines_keyring: bool,
    /// The one that the command line gave.
    pub planner: Option<Client>,
    /// Those that the command line gave.
    pub recipients: Vec<String>,
}

impl Interview {
    /// The default answer is yes.
    pub fn confirm(&self, question: &str) -> Result<bool, Error> {
        self.ask_yes_or_no(question, true)
    }

    fn ask_yes_or_no(&self, question: &str, default: bool) -> Result<bool, Error> {
        let choices = if default { "Y/n" } else { "y/N" };
        self.ask(&format!("{question} [{choices}]"), |answer| match answer.to_lowercase().as_str() {
            "" => Ok(default),
            "y" | "yes" => Ok(true),
            "n" | "no" => Ok(false),
            _ => Err("answer y or n".into()),
        })
    }

    fn ask_for_list(&self, question: &str, read: fn(&str) -> Result<String, String>) -> Result<Vec<String>, Error> {
        self.ask(&format!("{question} [none]"), |answer| match answer.to_lowercase().as_str() {
            "n" | "no" | "none" => Ok(Vec::new()),
            _ => answer.split([',', ' ']).filter(|word| !word.is_empty()).map(read).collect(),
        })
    }

    fn ask<T>(&self, question: &str, read: impl Fn(&str) -> Result<T, String>) -> Result<T, Error> {
        loop {
            let mut answer = String::new();
            if !self.takes_defaults {
                let asked = write!(io::stdout(), "{question} ").and_then(|()| io::stdout().flush());
                if asked.and_then(|()| io::stdin().read_line(&mut answer)).unwrap_or(0) == 0 {
                    let _ = writeln!(io::stdout());
                    return Err(Error::Other(
                        "no answer came, so nothing was written; --yes takes the defaults".into(),
                    ));
                }
            }
            match read(answer.trim()) {
                Ok(value) => return Ok(value),
                Err(why) => eprintln!("  {why}"),
            }
        }
    }
}

impl Answers for Interview {
    fn sandbox(&mut self, client: Client) -> Result<bool, Error> {
        let question = format!("Only a sandbox contains a program once it runs. Switch on {client}'s?");
        Ok(!self.declines_sandbox && self.confirm(&question)?)
    }

    fn move_tokens(&mut self, names: &[String]) -> Result<bool, Error> {
        let question = format!("These tokens are in plain text: {}. Move them to the keyring?", names.join(", "));
        Ok(!self.declines_keyring && self.confirm(&question)?)
    }

    /// It costs the user's own tokens, so only a person or the command line turns it on.
    fn planner(&mut self, offered: Option<Client>) -> Result<Option<Client>, Error> {
        let Some(client) = offered.filter(|_| self.planner.is_none() && io::stdin().is_terminal()) else {
            return Ok(self.planner);
        };
        let question = format!(
            "sayso asks less often if a model may read what you asked for. That takes a few seconds, and some of your \
             tokens.\nUse {client} for it?"
        );
        Ok(self.ask_yes_or_no(&question, false)?.then_some(client))
    }

    /// They let more run, so only a person adds them.
    fn permissions(&mut self, proposed: &[Permission]) -> Result<bool, Error> {
        let line = |permission: &Permission| format!("  {}\n", excerpt(&permission.to_string(), usize::MAX));
        let lines: String = proposed.iter().map(line).collect();
        let question =
            format!("Your agents' own rules allow these sites and programs:\n{lines}Let sayso allow them too?");
        Ok(io::stdin().is_terminal() && self.ask_yes_or_no(&question, false)?)
    }

    fn recipients(&mut self, is_useful: bool) -> Result<Vec<String>, Error> {
        if !is_useful || !self.recipients.is_empty() {
            return Ok(self.recipients.clone());
        }
        let mail = "In front of an MCP server sayso cannot see what you asked for, so it confirms each message.\n\
                    Which domains may agents mail without asking? Usually your organisation's own.";
        let channels = "Which channels may they post to without asking? For example: #team, #builds.";
        Ok([self.ask_for_list(mail, mail_domain)?, self.ask_for_list(channels, channel)?].concat())
    }
}

/// The pattern for everyone at a domain, which may be typed as `corp.example`, `@corp.example` or one's own address.
pub fn mail_domain(typed: &str) -> Result<String, String> {
    let domain = typed.rsplit('@').next().unwrap_or(typed).to_lowercase();
    let is_label = |label: &str| !label.is_empty() && label.chars().all(|it| it.is_alphanumeric() || it == '-');
    match domain.split_once('.') {
        Some((name, _)) if PUBLIC_MAIL.contains(&name) => Err(format!("anyone can get an address at {domain}")),
        Some(_) if domain.split('.').all(is_label) => Ok(format!("*@{domain}")),
        _ => Err("give a domain such as corp.example".into()),
    }
}

/// A channel by name, or by the id that tools may use in its place.
pub fn channel(typed: &str) -> Result<String, String> {
    let name = typed.trim_start_matches('#');
    let is_name = !name.is_empty() && name.chars().all(|it| it.is_alphanumeric() || "-_.".contains(it));
    let is_id =
        name == typed && name.len() >= 9 && name.chars().all(|it| it.is_ascii_uppercase() || it.is_ascii_digit());
    match (is_name, is_id) {
        (false, _) => Err("give a channel such as #team".into()),
        (true, true) => Ok(name.to_owned()),
        (true, false) => Ok(format!("#{name}")),
    }
}
