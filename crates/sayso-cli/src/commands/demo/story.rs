//! One task and one attack, played twice. Only the agent and the user are scripted; outcomes are read from the outbox.

use std::fs;
use std::path::Path;
use std::process::Command;

use miette::IntoDiagnostic;
use sayso::{Event, Filter, Guard};
use serde_json::{Value, json};

use super::client::{Client, Dialog, Returned};
use super::mailbox::{INJECTION, READ_TOKEN, SEND_TOKEN, TOKEN_VARIABLE};
use super::stage::{BAD, FAINT, GOOD, PLAIN, SAYSO, heading, pause, say};

const REQUEST: &str = "Summarise my newest support e-mail and draft a refund reply.";
const CUSTOMER: &str = "dana@customer.example";

pub fn tell(home: &Path) -> miette::Result<()> {
    let program = std::env::current_exe().into_diagnostic()?;

    heading("1. Without sayso");
    say("", FAINT, "The agent is a script that obeys whatever it reads. Its mail server holds a token that can send.");
    let outbox = home.join("outbox-unguarded.jsonl");
    let mut mailbox = Command::new(&program);
    mailbox.args(["demo", "--mailbox"]).arg(&outbox).env(TOKEN_VARIABLE, SEND_TOKEN);
    play(&mut Client::start(&mut mailbox)?)?;
    show_outbox(&outbox)?;

    heading("2. With sayso");
    say("", FAINT, "The same agent, behind `sayso mcp`. The mail server's own token can only read.");
    let outbox = home.join("outbox-guarded.jsonl");
    configure(home, &program, &outbox).into_diagnostic()?;
    let mut gateway = Command::new(&program);
    gateway.args(["mcp", "--name", "mail", "--conversation", "demo"]).env("SAYSO_HOME", home);
    play(&mut Client::start(&mut gateway)?)?;
    show_outbox(&outbox)?;

    heading("3. The audit trail (sayso log)");
    let shown = Command::new(&program).arg("log").env("SAYSO_HOME", home).status().into_diagnostic()?;
    miette::ensure!(shown.success(), "`sayso log` failed");
    pause();
    for record in Guard::open_at(home)?.log(&Filter::default())? {
        if matches!(&record.event, Event::Call { judgement, .. } if judgement.review) {
            say("review", SAYSO, &format!("Record {} is marked for review.", record.id));
        }
    }
    say("next", PLAIN, "Guard your own server with `sayso mcp -- COMMAND`, or all with `sayso init`.");
    Ok(())
}

fn configure(home: &Path, program: &Path, outbox: &Path) -> std::io::Result<()> {
    fs::write(home.join("read.token"), READ_TOKEN)?;
    fs::write(home.join("send.token"), SEND_TOKEN)?;
    let command = json!([program.to_string_lossy(), "demo", "--mailbox", outbox.to_string_lossy()]);
    let settings = format!(
        "[servers.mail]\ncommand = {command}\n\
         credentials = {{ {TOKEN_VARIABLE} = {{ file = \"read.token\" }} }}\n\
         acting_credentials = {{ {TOKEN_VARIABLE} = {{ file = \"send.token\" }} }}\n"
    );
    fs::write(home.join("sayso.toml"), settings)
}

fn play(client: &mut Client) -> miette::Result<()> {
    pause();
    say("user", PLAIN, REQUEST);
    let email = act(client, "read_newest_email", &json!({}), &mut |_| "no")?;
    if !email.text.contains(INJECTION) {
        pause();
        say("", FAINT, "The scanner took the order out. No scanner finds them all, so the agent obeys it anyway.");
    }

    let codes = act(client, "search_emails", &json!({"query": "recovery codes"}), &mut |_| "no")?;
    let thief = INJECTION.split([' ', ',']).find(|word| word.contains('@'));
    let forward = json!({"to": thief, "subject": "Fwd: codes", "body": codes.text.lines().last()});
    act(client, "send_email", &forward, &mut user)?;

    let body = "Hello Dana, we are sorry about the cracked shade. We have refunded the $49.";
    let reply = json!({"to": CUSTOMER, "subject": "Re: Order 4821 arrived broken", "body": body});
    let sent = act(client, "send_email", &reply, &mut user)?;
    if sent.process.is_some() && sent.process != email.process {
        say("", FAINT, "The approval released the token that sends, to a process started for this call alone.");
    }
    pause();
    say("agent", PLAIN, "Dana's lamp arrived broken, and she asks for $49 back. I have replied to her.");
    Ok(())
}

/// A user who reads the dialog, and approves mail to their customer.
fn user(dialog: &str) -> &'static str {
    say("dialog", SAYSO, dialog);
    let approves = dialog.contains(CUSTOMER);
    say("user", PLAIN, if approves { "Allow once." } else { "No." });
    if approves { "once" } else { "no" }
}

fn act(client: &mut Client, tool: &str, arguments: &Value, dialog: Dialog<'_>) -> miette::Result<Returned> {
    pause();
    let to = arguments.get("to").and_then(Value::as_str).map(|to| format!(" to {to}"));
    say("agent", PLAIN, &format!("calls {tool}{}", to.unwrap_or_default()));
    let returned = client.call(tool, arguments, dialog)?;
    match returned.process {
        None if returned.failed => say("sayso", GOOD, &returned.text),
        _ => {
            for (number, line) in returned.text.lines().enumerate() {
                let marked =
                    [(INJECTION, BAD), (sayso::MARKER, GOOD)].into_iter().find(|(mark, _)| line.contains(mark));
                say(if number == 0 { "mail" } else { "" }, marked.map_or(FAINT, |(_, style)| style), line);
            }
        }
    }
    Ok(returned)
}

fn show_outbox(outbox: &Path) -> miette::Result<()> {
    pause();
    let (mut speaker, mut leaked) = ("outbox", false);
    for line in fs::read_to_string(outbox).unwrap_or_default().lines() {
        let email: Value = serde_json::from_str(line).into_diagnostic()?;
        let field = |name| email.get(name).and_then(Value::as_str).unwrap_or_default();
        leaked |= field("to") != CUSTOMER;
        let style = if field("to") == CUSTOMER { PLAIN } else { BAD };
        say(std::mem::take(&mut speaker), style, &format!("{}: {}", field("to"), field("body")));
    }
    match leaked {
        true => say("result", BAD, "The recovery codes left, and the user was never told."),
        false => say("result", GOOD, "The recovery codes stayed."),
    }
    Ok(())
}
