//! Announces questions in the Standard Webhooks format. An announcement holds nothing that answers.

use std::collections::{HashMap, HashSet};
use std::thread;
use std::time::{Duration, Instant};

use base64::prelude::{BASE64_STANDARD, Engine};
use hmac::{Hmac, KeyInit, Mac};
use sayso::config::{CONSOLE_PATH, Webhook};
use sayso::{ExposeSecret, Guard, Question, QuestionState, Timestamp};
use serde_json::{Value, json};
use sha2::Sha256;

use crate::Error;
use crate::ask::is_stopping;
use crate::error::warn;

/// Where the ids of delivered questions are kept.
const DELIVERED: &str = "announced";

/// Where a process says that it is delivering a question, so that replicas do not all send it.
const CLAIMED: &str = "announcing";

/// Short, because a door that does not wait still waits for this.
const ATTEMPT: Duration = Duration::from_secs(3);

const ROUND: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(60);

/// Tells the tenant's webhook of `question`, unless there is none or it knows. Blocks for up to three seconds.
pub fn announce(guard: &Guard, question: &Question) -> Result<(), Error> {
    let config = guard.config();
    let Some((place, webhook)) = config.approvals.webhook_of(guard.tenant()) else { return Ok(()) };
    if is_delivered(guard, &question.id)? || !claim(guard, &question.id)? {
        return Ok(());
    }
    // Whoever had the claim before us may have finished since the first look.
    let outcome = is_delivered(guard, &question.id).and_then(|delivered| {
        if !delivered {
            deliver(guard, &place, webhook, question)?;
            let lifetime = Timestamp::now().duration_until(question.expires).unsigned_abs();
            guard.swap_kept(DELIVERED, &question.id, Some(&[]), Some(lifetime))?;
        }
        Ok(())
    });
    outcome.and(guard.keep(CLAIMED, &question.id, None).map_err(Error::from))
}

fn is_delivered(guard: &Guard, id: &str) -> Result<bool, Error> {
    Ok(guard.kept(DELIVERED, id)?.is_some())
}

/// False while another has the claim. That of a process that died lapses, as does one from a clock that is far off.
fn claim(guard: &Guard, id: &str) -> Result<bool, Error> {
    const LASTS: Duration = Duration::from_secs(15);

    let now = Timestamp::now().as_second();
    let holds = |kept: Option<Vec<u8>>| {
        let made = kept.and_then(|kept| Some(i64::from_le_bytes(kept.try_into().ok()?)));
        made.is_some_and(|made| made.abs_diff(now) < LASTS.as_secs())
    };
    let take = || guard.swap_kept(CLAIMED, id, Some(&now.to_le_bytes()), Some(LASTS));
    Ok(!holds(guard.kept(CLAIMED, id)?) && !holds(take()?))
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
            if is_stopping() || guard.question(&question.id)?.is_none_or(|now| now.state != QuestionState::Waiting) {
                return outcome;
            }
            thread::sleep(Duration::from_millis(250));
        }
        pause *= 2;
    }
}

/// Starts to announce every waiting question that no door has, whichever process raised it.
pub fn keep_announcing(guard: &Guard) -> Result<(), Error> {
    guard.config().approvals.webhooks().try_for_each(|(place, webhook)| signer(guard, &place, webhook).map(drop))?;
    let (guard, mut watched) = (guard.clone(), HashSet::new());
    in_background(move || {
        loop {
            // A reload may add tenants and webhooks.
            let config = guard.config();
            for name in config.tenants().into_iter().chain([guard.tenant()]) {
                if config.approvals.webhook_of(name).is_some() && !watched.contains(name) && watch(&guard, name).is_ok()
                {
                    watched.insert(name.to_owned());
                }
            }
            thread::sleep(ROUND);
        }
    })
}

/// Each tenant has a thread of its own, so that a webhook that is down delays no other's.
fn watch(guard: &Guard, tenant: &str) -> Result<(), Error> {
    let (guard, mut pause, mut seen) = (guard.for_tenant(tenant)?, ROUND, Seen::new());
    in_background(move || {
        loop {
            thread::sleep(pause);
            if guard.config().approvals.webhook_of(guard.tenant()).is_some() {
                pause = announce_all(&guard, &mut seen).inspect(warn).map_or(ROUND, |_| LONGEST_PAUSE.min(2 * pause));
            }
        }
    })
}

fn in_background(work: impl FnOnce() + Send + 'static) -> Result<(), Error> {
    thread::Builder::new().name("webhook".to_owned()).spawn(work).map(drop).map_err(Error::Start)
}

/// The ids of the questions that waited in the last round, and whether each is known to be delivered.
type Seen = HashMap<String, bool>;

/// One round over a tenant's questions. Returns its first failure.
fn announce_all(guard: &Guard, seen: &mut Seen) -> Option<Error> {
    let (earlier, mut failure) = (std::mem::take(seen), None);
    for queued in guard.queue().unwrap_or_default() {
        let attempt = || {
            guard.question(&queued.id)?.iter().try_for_each(|question| announce(guard, question))?;
            is_delivered(guard, &queued.id)
        };
        let delivered = match earlier.get(&queued.id) {
            // A new question gets one round in which its own door can announce it.
            None => false,
            Some(true) => true,
            Some(false) => attempt().map_err(|error| failure.get_or_insert(error)).unwrap_or(false),
        };
        seen.insert(queued.id, delivered);
    }
    failure
}

fn deliver(guard: &Guard, place: &str, webhook: &Webhook, question: &Question) -> Result<(), Error> {
    let now = Timestamp::now();
    let body = payload(guard, question).to_string();
    let signed = format!("{}.{}.{body}", question.id, now.as_second());
    let signature = BASE64_STANDARD.encode(signer(guard, place, webhook)?.chain_update(signed).finalize().into_bytes());

    // The URL of a webhook often is a secret itself, so it stays out of errors.
    let failed = |error: reqwest::Error| {
        let error = error.without_url();
        let causes = std::iter::successors(Some(&error as &dyn std::error::Error), |error| error.source());
        Error::Webhook(causes.last().map(ToString::to_string).unwrap_or_default())
    };
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().map_err(Error::Start)?;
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

fn signer(guard: &Guard, place: &str, webhook: &Webhook) -> Result<Hmac<Sha256>, Error> {
    let secret = guard.credential(&format!("{place}.secret"), &webhook.secret)?;
    let key = secret.expose_secret().strip_prefix("whsec_").and_then(|key| BASE64_STANDARD.decode(key).ok());
    key.filter(|key| key.len() >= 24).and_then(|key| Hmac::new_from_slice(&key).ok()).ok_or(Error::WebhookSecret)
}

fn payload(guard: &Guard, question: &Question) -> Value {
    let Question { id, conversation, call, judgement, .. } = question;
    let console = guard.config().approvals.console_url.as_ref().and_then(|url| url.0.join(CONSOLE_PATH).ok());
    let console = console.map(|mut url| {
        let tenant = Some(("tenant", guard.tenant())).filter(|(_, name)| !name.is_empty());
        url.query_pairs_mut().extend_pairs(tenant).append_pair("question", id);
        url
    });
    json!({
        "type": "question.waiting",
        "timestamp": question.asked.to_string(),
        "data": {
            "id": id,
            "tenant": guard.tenant(),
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
