use std::fs;

use sayso::{Decision, Event, Guard};
use tempfile::tempdir;

use crate::{INJECTION, Setup, allowed, send, setup};

/// The error as the command prints it, excerpt included.
fn error_for(config: &str) -> String {
    let home = tempdir().unwrap();
    fs::write(home.path().join("sayso.toml"), config).unwrap();
    let error = Guard::open_at(home.path()).err().unwrap();
    let mut printed = String::new();
    miette::NarratableReportHandler::new().render_report(&mut printed, &error).unwrap();
    printed
}

#[test]
fn mistakes_point_at_file_and_line() {
    let mistakes = [
        "mode = 'lax'",
        "expiry.capability_seconds = 0",
        "policies = ['missing.cedar']",
        "scanner.rules = [{ id = 'mine', patterns = ['('] }]",
    ];
    for mistake in mistakes {
        let error = error_for(&format!("\u{feff}# Settings\r\n\r\n{mistake}\r\n"));
        assert!(error.contains("sayso.toml:3"), "{error}");
    }
}

#[test]
fn a_credential_pasted_into_the_file_is_refused_and_not_repeated() {
    for pasted in ["'hunter22'", "{ value = 'hunter22' }"] {
        let error = error_for(&format!("[servers.mail]\ncommand = ['mail']\ncredentials.TOKEN = {pasted}"));
        assert!(error.contains("sayso.toml:3") && error.contains("keyring") && !error.contains("hunter22"), "{error}");
    }
}

#[test]
fn observe_mode_logs_what_it_would_have_done_and_does_none_of_it() {
    let test = setup("mode = 'observe'");
    assert!(allowed(test.chat.admit(&send("1"))).reason().contains("would ask"));
    let observed = test.chat.observe("1", INJECTION).unwrap();
    assert!(observed.text == INJECTION && !observed.findings.is_empty());
    assert_eq!(test.guard.waiting().unwrap(), []);

    let events = test.events();
    assert!(
        matches!(&events[0], Event::Call { enforced: false, judgement, .. } if judgement.decision == Decision::Ask)
    );
    assert!(matches!(&events[1], Event::Result { passages, .. } if passages == &[INJECTION]));

    test.guard.conceal("token", &"still-a-secret".into()).unwrap();
    assert!(!test.chat.observe("1", "It is still-a-secret.").unwrap().text.contains("still"));
}

#[test]
fn doors_keep_their_own_state_apart() {
    let Setup { guard, home: _home, .. } = setup("");
    for (space, key) in [("pins", "b"), ("pins", ""), ("sessions", "b")] {
        guard.keep(space, key, Some(space.as_bytes())).unwrap();
    }
    assert_eq!(guard.all_kept("pins").unwrap(), [("".into(), b"pins".into()), ("b".into(), b"pins".into())]);
    assert_eq!(guard.swap_kept("pins", "b", None, None).unwrap(), Some(b"pins".into()));
    assert_eq!(
        (guard.kept("pins", "b").unwrap(), guard.kept("sessions", "b").unwrap()),
        (None, Some(b"sessions".into()))
    );
    assert_ne!(guard.mac("a", b"bc"), guard.mac("ab", b"c"));
}
