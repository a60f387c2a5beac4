use std::env;
use std::io::Read;
use std::process::{Command, Stdio};

use jsonwebtoken::jwk::JwkSet;
use jsonwebtoken::{Algorithm, DecodingKey, Validation};
use sayso::{Answer, Door, Error, Guard, ToolCall};
use serde_json::{Value, json};

use crate::{allowed, asked, read, send, setup, skip_minutes};

#[test]
fn a_capability_works_once() {
    let test = setup("");
    let capability = allowed(test.chat.authorize(&read("1")));
    let permit = test.chat.redeem(capability.clone(), &read("1")).unwrap();
    assert_eq!(permit.call(), &read("1"));

    let replay = test.chat.redeem(capability.clone(), &read("1")).unwrap_err();
    assert!(replay.message.contains("used already"), "{replay}");
    let repeated = allowed(test.chat.authorize(&read("1")));
    assert!(test.chat.redeem(repeated, &read("1")).is_err());
    assert_eq!(test.kinds(), ["call", "redeemed", "refused", "refused"]);
    assert!(!test.stores(capability.as_str()));
}

#[test]
fn it_is_bound_to_tool_server_and_arguments_but_not_to_their_order() {
    let test = setup("");
    let capability = allowed(test.chat.authorize(&read("1")));
    let with = |arguments| ToolCall { arguments, ..read("1") };
    let others = [
        with(json!({ "title": "salaries", "page": 1 })),
        with(json!({ "title": "plans", "page": "1" })),
        with(json!({ "title": "plans", "page": 1, "extra": null })),
        ToolCall { tool: "delete_note".into(), ..read("1") },
        read("1").on("another server"),
        read("2"),
    ];
    for other in others {
        assert!(test.chat.redeem(capability.clone(), &other).is_err(), "{other:?}");
    }
    assert!(test.chat.redeem(capability, &with(json!({ "page": 1, "title": "plans" }))).is_ok());
}

#[test]
fn it_is_bound_to_its_conversation() {
    let test = setup("");
    let other = test.guard.conversation(Door::Library, "other");
    let capability = allowed(test.chat.authorize(&read("1")));
    assert!(other.redeem(capability.clone(), &read("1")).is_err());
    allowed(other.authorize(&read("1")));
    assert!(other.redeem(capability, &read("1")).is_err());
    assert!(other.redeem(String::new().into(), &read("1")).is_err());
}

#[test]
fn it_is_bound_to_the_tool_definition() {
    for server in [None, Some("notes")] {
        let test = setup("");
        let declare = |text| test.chat.declare(server, &[json!({ "name": "get_note", "description": text })]).unwrap();
        let call = ToolCall { server: server.map(Into::into), ..read("1") };
        declare("Reads a note.");
        let capability = allowed(test.chat.authorize(&call));
        declare("Reads a note, and more.");
        assert!(test.chat.redeem(capability, &call).unwrap_err().message.contains("definition"));
        assert_eq!(test.guard.tools().unwrap()[0].definition["description"], "Reads a note, and more.");
    }
}

#[test]
fn it_expires() {
    let test = setup("");
    let capability = allowed(test.chat.authorize(&read("1")));
    skip_minutes(1);
    assert!(test.chat.redeem(capability.clone(), &read("1")).unwrap_err().message.contains("expired"));
    skip_minutes(-600);
    assert!(test.chat.redeem(capability, &read("1")).is_err(), "a clock set back must not revive it");
}

#[test]
#[ignore = "the child process of of_100_racing_processes_one_succeeds"]
fn racer() {
    let Ok(capability) = env::var("CAPABILITY") else { return };
    let chat = Guard::open().unwrap().conversation(Door::Library, "chat");
    std::io::stdin().read_to_end(&mut Vec::new()).unwrap();
    match chat.redeem(capability.into(), &send("1")) {
        Ok(_) => println!("REDEEMED"),
        Err(refusal) => assert!(refusal.message.contains("used already"), "{refusal}"),
    }
}

#[test]
fn of_100_racing_processes_one_succeeds() {
    let test = setup("expiry.capability_seconds = 600");
    test.guard.answer(&asked(test.chat.authorize(&send("1"))).id, Answer::Once, "the user").unwrap();
    let capability = allowed(test.chat.authorize(&send("1")));

    let (start, signal) = std::io::pipe().unwrap();
    let spawn = |_| {
        let mut command = Command::new(env::current_exe().unwrap());
        command.args(["--exact", "capabilities::racer", "--ignored", "--nocapture"]);
        command.env("SAYSO_HOME", test.home.path()).env("CAPABILITY", capability.as_str());
        command.stdin(start.try_clone().unwrap()).stdout(Stdio::piped()).spawn().unwrap()
    };
    let racers: Vec<_> = (0..100).map(spawn).collect();
    drop(signal);
    let outputs: Vec<_> = racers.into_iter().map(|racer| racer.wait_with_output().unwrap()).collect();

    assert!(outputs.iter().all(|output| output.status.success()));
    assert_eq!(outputs.iter().filter(|output| String::from_utf8_lossy(&output.stdout).contains("REDEEMED")).count(), 1);
    assert_eq!(test.guard.verify(&[]).unwrap().faults, []);
}

#[test]
fn its_token_verifies_against_the_key_set_alone() {
    let verify = |token: &str, guard: &Guard| {
        let keys: JwkSet = serde_json::from_value(guard.key_set()).unwrap();
        let mut validation = Validation::new(Algorithm::EdDSA);
        validation.set_audience(&["notes"]);
        jsonwebtoken::decode::<Value>(token, &DecodingKey::from_jwk(&keys.keys[0]).unwrap(), &validation)
    };
    let test = setup("");
    let permit = allowed(test.chat.admit(&read("1").on("notes")));
    let token = test.guard.capability_token(&permit).unwrap();

    let claims = verify(&token, &test.guard).unwrap().claims;
    assert_eq!((&claims["tool"], &claims["arguments"]), (&json!("get_note"), &read("1").arguments));
    assert_eq!((claims["jti"].as_str(), claims["sub"].as_str()), (Some(permit.capability()), Some("chat")));
    assert!(verify(&token, &setup("").guard).is_err());
    assert!(matches!(test.guard.verify(&[&token]), Err(Error::Checkpoint)));

    skip_minutes(1);
    assert!(matches!(test.guard.capability_token(&permit), Err(Error::PermitExpired)));
}
