#![cfg_attr(not(unix), allow(unused, reason = "a credential's command is tested with `sh`"))]

use std::fs;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use sayso::{Answer, Error, ExposeSecret, Origin, SecretString, Sender, ToolCall};
use serde_json::json;

use crate::{Setup, allowed, asked, read, send, setup, skip_minutes};

const STANDING: &str = "plain/\"words+with=signs";

fn mail_server() -> Setup {
    let test = setup(
        "[servers.mail]\ncommand = ['mail']\ncredentials.TOKEN = { file = 'token' }\n\
         acting_credentials.Authorization = { command = ['sh', '-c', 'touch ran; echo acting-value'] }",
    );
    fs::write(test.home.path().join("token"), format!("\u{feff}{STANDING}\r\n")).unwrap();
    test
}

fn exposed(credentials: Vec<(String, SecretString)>) -> Vec<String> {
    credentials.iter().map(|(name, secret)| format!("{name}={}", secret.expose_secret())).collect()
}

#[cfg(unix)]
#[test]
fn the_acting_credential_needs_a_fresh_permit_for_more_than_a_read() {
    let test = mail_server();
    assert_eq!(exposed(test.guard.standing_credentials("mail").unwrap()), [format!("TOKEN={STANDING}")]);
    assert!(test.guard.acting_credentials(&allowed(test.chat.admit(&read("1").on("mail")))).unwrap().is_empty());
    test.guard.answer(&asked(test.chat.admit(&send("2").on("mail"))).id, Answer::Once, "ana").unwrap();
    let permit = allowed(test.chat.admit(&send("2").on("mail")));
    assert!(!test.home.path().join("ran").exists());

    assert_eq!(exposed(test.guard.acting_credentials(&permit).unwrap()), ["Authorization=Bearer acting-value"]);
    assert_eq!(
        test.chat.observe("2", "bad token acting-value").unwrap().text,
        "bad token [sayso withheld: credential]"
    );
    skip_minutes(1);
    assert!(matches!(test.guard.acting_credentials(&permit), Err(Error::PermitExpired)));
}

#[test]
fn an_echo_is_redacted_however_it_is_spelt() {
    let test = mail_server();
    test.guard.standing_credentials("mail").unwrap();
    let echoes = [
        STANDING.to_owned(),
        json!({ "env": STANDING }).to_string(),
        "?t=plain%2F%22words%2Bwith%3Dsigns".into(),
        STANDARD.encode(STANDING),
        STANDARD.encode(format!("a:{STANDING}")),
        STANDARD.encode(format!("abc:{STANDING}!")),
    ];
    for echo in echoes {
        let raw = json!({ "text": echo }).to_string();
        let in_json = test.chat.observe_json(Sender::default(), &raw).unwrap().text;
        assert!(in_json.contains("[sayso withheld: credential]") && !in_json.contains("words"), "{in_json}");
        assert!(test.chat.observe("1", &echo).unwrap().text.contains("[sayso withheld: credential]"), "{echo}");
    }
}

#[test]
fn credentials_and_passwords_stay_out_of_the_store() {
    let test = mail_server();
    test.guard.standing_credentials("mail").unwrap();
    test.guard.conceal("a login", &"from-elsewhere".into()).unwrap();
    test.chat.hear(Origin::User, &format!("Use {STANDING}")).unwrap();
    let arguments = json!({ "to": "from-elsewhere", STANDING: [STANDING], "login": { "Password": "tr0ub4dor" } });
    let question = asked(test.chat.admit(&ToolCall { arguments, ..send("1") }));
    test.guard.answer(&question.id, Answer::Always, "ana").unwrap();
    test.chat.observe("1", &format!("{} {STANDING}", crate::INJECTION)).unwrap();
    for secret in ["words+with", "from-elsewhere", "tr0ub4dor"] {
        assert!(!test.stores(secret) && !question.describe().contains(secret), "{secret}");
    }
}

#[cfg(unix)]
#[test]
fn a_failure_names_its_cause_and_shows_no_output() {
    let cases = [
        ("{ env = 'SAYSO_TEST_UNSET' }", "SAYSO_TEST_UNSET is not set"),
        ("{ file = 'missing' }", "cannot read"),
        ("{ file = '/dev/zero' }", "longer than"),
        ("{ command = [] }", "empty"),
        ("{ command = ['true'] }", "empty"),
        ("{ command = ['yes', 'hunter22'] }", "longer than"),
        ("{ command = ['sh', '-c', 'echo hunter22; echo hunter22 >&2; exit 3'] }", "sh failed"),
    ];
    for (source, cause) in cases {
        let test = setup(&format!("[servers.mail]\ncommand = ['mail']\ncredentials.TOKEN = {source}"));
        let error = test.guard.standing_credentials("mail").unwrap_err().to_string();
        assert!(error.contains("servers.mail.credentials.TOKEN") && error.contains(cause), "{error}");
        assert!(!error.contains("hunter22"), "{error}");
    }
}

#[test]
fn a_credentials_file_cannot_be_read_through_another_tool() {
    let test = setup("[servers.mail]\ncommand = ['mail']\nacting_credentials.TOKEN = { file = 'token' }");
    fs::write(test.home.path().join("token"), "first-line-of-it\nsecond-line-of-it\n").unwrap();
    let chat = sayso::Guard::open_at(test.home.path()).unwrap().conversation(sayso::Door::Hook, "other");
    let numbered = chat.observe("1", "1 first-line-of-it\n2 second-line-of-it").unwrap().text;
    assert_eq!(numbered, "1 [sayso withheld: credential]\n2 [sayso withheld: credential]");
}
