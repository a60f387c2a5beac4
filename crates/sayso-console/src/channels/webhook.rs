//! Announces questions in the Standard Webhooks format. An announcement holds nothing that answers.

use std::collections::HashSet;
use std::thread;
use std::time::{Duration, Instant};

use base64::prelude::{BASE64_STANDARD, Engine};
use hmac::{Hmac, KeyInit, Mac};
use sayso::config::{CONSOLE_PATH, Webhook};
use sayso::{ExposeSecret, Guard, Question, QuestionState, Timestamp};
use serde_json::{Value, json};
use sha2::Sha256;

use crate::Error;
use crate::error::warn;

/// Where the ids of delivered questions are kept.
const DELIVERED: &str = "announced";

/// Short, because a door that does not wait still waits for this.
const ATTEMPT: Duration = Duration::from_secs(3);

/// Tells the configured webhook of `question`, unless there is none or it knows. Blocks for up to three seconds.
pub fn announce(guard: &Guard, question: &Question) -> Result<(), Error> {
    let Some(webhook) = &guard.config().approvals.webhook else { return Ok(()) };
    if guard.kept(DELIVERED, &question.id)?.is_some() {
        return Ok(());
    }
    deliver(guard, webhook, question)?;
    let lifetime = Timestamp::now().duration_until(question.expires).unsigned_abs();
    guard.swap_kept(DELIVERED, &question.id, Some(&[]), Some(lifetime))?;
    Ok(())
}

/// Announces `question`, and tries again for as long as it waits and an attempt fits before `deadline`.
pub(super) fn announce_while(guard: &Guard, question: &Question, deadline: Instant) -> Result<(), Error> {
    let mut pause = Duration::from_secs(1);
    loop {
        let outcome = announce(guard, question);
        let retry = Instant::now() + pause;
        if !matches!(outcome, Err(Error::Webhook(_))) || retry + ATTEMPT > deadline {
            return outcome;
        }
        while Instant::now() < retry {
            if guard.question(&question.id)?.is_none_or(|now| now.state != QuestionState::Waiting) {
                return outcome;
            }
            thread::sleep(Duration::from_millis(100));
        }
        pause *= 2;
    }
}

/// Starts a thread that announces every waiting question that no door has, whichever process raised it.
pub fn keep_announcing(guard: &Guard) -> Result<(), Error> {
    const SHORTEST: Duration = Duration::from_secs(1);
    const LONGEST: Duration = Duration::from_secs(60);

    let Some(webhook) = &guard.config().approvals.webhook else { return Ok(()) };
    signer(guard, webhook)?;
    let guard = guard.clone();
    let (mut pause, mut seen) = (SHORTEST, HashSet::new());
    let work = move || {
        loop {
            thread::sleep(pause);
            let waiting = guard.waiting().unwrap_or_default();
            // A new question gets one round in which its own door can announce it.
            let due = waiting.iter().filter(|question| seen.contains(&question.id));
            let failures: Vec<_> = due.filter_map(|question| announce(&guard, question).err()).collect();
            pause = failures.first().inspect(|first| warn(first)).map_or(SHORTEST, |_| LONGEST.min(2 * pause));
            seen = waiting.into_iter().map(|question| question.id).collect();
        }
    };
    thread::Builder::new().name("webhook".to_owned()).spawn(work).map(drop).map_err(Error::Serve)
}

fn deliver(guard: &Guard, webhook: &Webhook, question: &Question) -> Result<(), Error> {
    let now = Timestamp::now();
    let body = payload(guard, question).to_string();
    let signed = format!("{}.{}.{body}", question.id, now.as_second());
    let signature = BASE64_STANDARD.encode(signer(guard, webhook)?.chain_update(signed).finalize().into_bytes());

    // The URL of a webhook often is a secret itself, so it stays out of errors.
    let failed = |error: reqwest::Error| {
        let error = error.without_url();
        let causes = std::iter::successors(Some(&error as &dyn std::error::Error), |error| error.source());
        Error::Webhook(causes.last().map(ToString::to_string).unwrap_or_default())
    };
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().map_err(Error::Serve)?;
    let request = (sayso_oauth::http_client_builder().build().map_err(failed)?.post(webhook.url.0.clone()))
        .timeout(ATTEMPT)
        .header("content-type", "application/json")
        .header("webhook-id", &question.id)
        .header("webhook-timestamp", now.as_second())
        .header("webhook-signature", format!("v1,{signature}"))
        .body(body);
    let status = runtime.block_on(async { request.send().await.map(|response| response.status()) });
    // A name lookup that hangs would otherwise hold the call past its deadline.
    runtime.shutdown_background();
    match status.map_err(failed)? {
        status if status.is_success() => Ok(()),
        status => Err(Error::Webhook(format!("it answered {status}"))),
    }
}

fn signer(guard: &Guard, webhook: &Webhook) -> Result<Hmac<Sha256>, Error> {
    let secret = guard.credential("approvals.webhook.secret", &webhook.secret)?;
    let key = secret.expose_secret().strip_prefix("whsec_").and_then(|key| BASE64_STANDARD.decode(key).ok());
    key.filter(|key| key.len() >= 24).and_then(|key| Hmac::new_from_slice(&key).ok()).ok_or(Error::WebhookSecret)
}

fn payload(guard: &Guard, question: &Question) -> Value {
    let Question { id, conversation, call, judgement, .. } = question;
    let console = guard.config().approvals.console_url.as_ref().and_then(|url| url.0.join(CONSOLE_PATH).ok());
    json!({
        "type": "question.waiting",
        "timestamp": question.asked.to_string(),
        "data": {
            "id": id,
            "conversation": conversation,
            "server": call.server,
            "tool": call.tool,
            "ticket": question.ticket,
            "effect": judgement.effect,
            "reason": judgement.reason,
            "description": question.describe(),
            "expires": question.expires.to_string(),
            "console": console,
        },
    })
}
