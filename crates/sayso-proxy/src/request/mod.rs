//! From the client's request to the one that the provider gets. The same history always gives the same bytes.

mod cache;
mod item;
mod outline;
mod show;
mod tools;
mod turn;

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use bytes::Bytes;
use sayso::READER_TOOL;
use sayso::envelope::wire::{list, text_at};
use sayso::envelope::{Fencer, Provider, untrusted_rule};
use sayso_hosts::Host;
use sayso_parallel::in_parallel;
use serde_json::{Value, json};

pub use self::cache::Cache;
use self::cache::{History, Key};
use self::item::{Item, Kind};
use self::outline::{Outline, malformed, parse, part};
use self::show::Parsed;
pub use self::turn::Turn;
use crate::buffer::Buffer;
use crate::client::Client;
use crate::failure::Failure;
use crate::links::Kept;
use crate::reply::{CARRIES_ORIGINAL, restore_reasoning};

/// Reading more than this is worth handing the thread's other tasks to another.
const LONG_READ: usize = 256 << 10;
/// A shorter history is read faster than it is kept.
const SHORTEST_CACHED: usize = 2 << 10;

/// Parsed JSON can take many times the room of its text, so no more than this much of a history is kept parsed.
const MOST_BYTES_KEPT_PARSED: usize = 4 << 20;

/// How many of the latest results are searched for records like one that is asked about.
const RESULTS_KEPT: usize = 4;

/// The members that bring instructions and tools which the provider keeps.
const KEPT_PREAMBLES: [&str; 2] = ["cachedContent", "cached_content"];

/// Spares the user questions about scripts that cannot be read. Stored histories were signed with these very words.
const SCRIPT_RULE: &str = " In scripts, give each tool literal arguments, and call none in a loop or a callback.";

/// A request's history, with as much as is known from earlier ones.
#[derive(Default)]
struct Reading {
    key: Key,
    replaces: Option<Key>,
    history: History,
    /// How many of its items were known.
    known: usize,
    /// The new items that hold results, by their index, so that they need not be parsed again to be shown.
    parsed: Parsed,
}

/// Tells the Guard what is new in `body`, and gives the request to send in its place.
pub fn prepare(cache: &Cache, client: Client, body: Bytes) -> Result<(Turn, Bytes), Failure> {
    let text = str::from_utf8(&body).map_err(malformed)?;
    let text = text.trim_start_matches('\u{feff}');
    let (mut reading, mut raw_history) = (Reading::default(), "");
    let mut outline = Outline::read(text, client.provider.history_key(), |start| {
        let rest = part(text, start..text.len());
        let length;
        (reading, length) = read_history(cache, &client, body.slice_ref(rest.as_bytes()), rest)?;
        raw_history = part(rest, 0..length);
        Ok(length)
    })?;
    let (preamble, has_new_finding) = read_preamble(cache, &client, &mut outline)?;
    let Reading { key, replaces, history: History { conversation, items, mut shown, .. }, known, mut parsed } = reading;
    let has_new_finding = has_new_finding || items.iter().skip(known).any(|item| item.flagged);
    let has_results = items.iter().any(|item| item.has_results);
    let has_tools = preamble.iter().chain(&items).any(|item| item.offer.has_client_tools)
        || KEPT_PREAMBLES.iter().chain(&["prompt"]).any(|key| outline.get(key).is_some());

    let mut turn = begin(client, &outline, preamble, items)?;
    turn.is_heard = has_tools || (has_results && turn.client.host.is_none());
    turn.wants_json = wants_json(&outline);
    turn.is_read_by_person = turn.is_heard && is_read_by_person(&turn, &outline);
    let results = turn.items.iter().rev().filter(|item| item.has_results).take(RESULTS_KEPT);
    turn.last_results = results.map(|item| body.slice_ref(part(raw_history, item.span.clone()).as_bytes())).collect();
    turn.last_results.reverse();
    if let Some(facts) = &turn.client.facts {
        let facts = serde_json::from_slice::<Value>(facts).ok().filter(Value::is_object);
        turn.conversation
            .context_again(&facts.ok_or_else(|| Failure::of_request("x-sayso-facts is not a JSON object"))?)?;
    }
    let was_filled = turn.client.guard.has_quarantine() && turn.items.iter().any(|item| item.from_model);
    let must_tell = has_results || has_new_finding || was_filled || turn.kept.is_some();
    let is_told = must_tell || turn.is_told();
    let is_same = conversation == turn.conversation.id();
    shown.truncate(if is_same { known } else { 0 });
    if is_told {
        let first = shown.len();
        let fencer = Fencer::keyed(&turn.client.guard.mac("proxy fence", &[]));
        let new_bytes = turn.items.iter().skip(first).map(|item| item.span.len()).sum();
        off_the_runtime(if was_filled { usize::MAX } else { new_bytes }, || {
            for item in &turn.preamble {
                cache.tell_once(turn.conversation.id(), item, || turn.tell(item))?;
            }
            turn.tell_from(first, |run| {
                turn.show(&fencer, run, raw_history, &mut parsed).map(|items| shown.extend(items))
            })
        })?;
        turn.is_untold.store(false, Ordering::Relaxed);
    }

    let edited = match turn.client.guard.enforces() {
        true => rewrite(&turn, &mut outline, raw_history, &shown, has_tools || has_results)?,
        false => outline.edited(None),
    };
    if raw_history.len() >= SHORTEST_CACHED {
        // A request that was not heard must not spare the next one the hearing.
        let conversation = if is_told && turn.is_heard { turn.conversation.id().to_owned() } else { String::new() };
        cache.keep(
            key,
            History { conversation, items: turn.items.clone(), shown, request_bytes: body.len() },
            replaces,
        );
    }
    Ok((turn, edited.map_or_else(|| body.clone(), Bytes::from)))
}

/// A request to count tokens, whose signed reasoning the provider checks as it does a turn's.
pub fn prepare_count(body: Bytes) -> Result<Bytes, Failure> {
    let text = String::from_utf8_lossy(&body);
    if !text.contains(CARRIES_ORIGINAL) {
        return Ok(body);
    }
    let mut request = parse(&text)?;
    for message in request.get_mut("messages").into_iter().flat_map(list) {
        restore_reasoning(message);
    }
    Ok(request.to_string().into())
}

/// A sub-agent's reply is read by a model; one in JSON, among several or to a host's own prompt, by a program.
fn is_read_by_person(turn: &Turn, outline: &Outline<'_>) -> bool {
    let last = turn.items.iter().rfind(|item| item.kind != Kind::Instruction);
    !turn.client.delegated
        && !turn.wants_json
        && outline.get("n").is_none_or(|count| count == "1")
        && outline.get("background") != Some("true")
        && last.is_some_and(|item| item.is_turn() || item.has_results)
}

fn wants_json(outline: &Outline<'_>) -> bool {
    const FORMATS: [&str; 6] =
        ["response_format", "text", "output_config", "output_format", "generationConfig", "generation_config"];
    let is_json =
        |format: &str| ["json_object", "json_schema", "application/json"].iter().any(|kind| format.contains(kind));
    FORMATS.iter().filter_map(|key| outline.get(key)).any(is_json)
}

fn off_the_runtime<T>(bytes: usize, work: impl FnOnce() -> T) -> T {
    if bytes > LONG_READ { tokio::task::block_in_place(work) } else { work() }
}

/// Reads the history that `text` starts with, and gives its length too.
fn read_history(cache: &Cache, client: &Client, bytes: Bytes, text: &str) -> Result<(Reading, usize), Failure> {
    let Client { guard, provider, host, delegated, caller, account, conversation, .. } = client;
    let whose = conversation.as_ref().unwrap_or(account);
    let key = (format!("{} {:?} {provider} {host:?} {delegated} {whose}", guard.tenant(), caller.name()), bytes);
    let (mut history, replaces) = cache.known(&key);
    let (known, known_end) = (history.items.len(), history.items.last().map(|item| item.span.end));
    let (known_bytes, mut parsed) = (known_end.unwrap_or(0), Parsed::new());
    let length = off_the_runtime(text.len() - known_bytes, || {
        let (spans, length) = outline::items(text, known, known_end)?;
        let read = |span: Range<usize>| {
            let (item, value) = Item::read(client, part(text, span.clone()), span)?;
            let is_kept = item.has_results && item.span.end - known_bytes <= MOST_BYTES_KEPT_PARSED;
            Ok::<_, Failure>((Arc::new(item), is_kept.then_some(value)))
        };
        for outcome in in_parallel(spans, length - known_bytes, read) {
            let (item, value) = outcome?;
            parsed.extend(value.map(|value| (history.items.len(), value)));
            history.items.push(item);
        }
        Ok::<_, Failure>(length)
    })?;
    Ok((Reading { key, replaces, history, known, parsed }, length))
}

/// Reads the instructions and polices the tools. Also says whether the scanner found something new.
fn read_preamble(cache: &Cache, client: &Client, outline: &mut Outline<'_>) -> Result<(Vec<Arc<Item>>, bool), Failure> {
    if let Some(kind) = tools::unlisted(outline).into_iter().find(|kind| !tools::is_permitted(client, kind)) {
        return Err(tools::refuse(client, kind));
    }
    let (mut preamble, mut has_new_finding) = (Vec::new(), false);
    for key in client.provider.instruction_keys().iter().chain(&["tools", "functions"]) {
        let Some(raw) = outline.get(key) else { continue };
        let digest = client.digest(&[&format!("{} {:?} {key}", client.provider, client.host), raw]);
        let item = match cache.preamble(&digest) {
            Some(item) => item,
            None => {
                let read = if matches!(*key, "tools" | "functions") { Item::of_tools } else { Item::of_instructions };
                let item = Arc::new(Item { digest: digest.clone(), ..read(client, raw)? });
                has_new_finding |= item.flagged;
                cache.keep_preamble(digest, item.clone());
                item
            }
        };
        if let Some(edited) = &item.edited {
            outline.set(key, edited.clone());
        }
        preamble.push(item);
    }
    Ok((preamble, has_new_finding))
}

/// Finds the conversation, which may go on from history that the provider keeps.
fn begin(
    client: Client,
    outline: &Outline<'_>,
    preamble: Vec<Arc<Item>>,
    items: Vec<Arc<Item>>,
) -> Result<Turn, Failure> {
    let is_responses = client.provider == Provider::OpenAiResponses;
    let id_at = |key| {
        let value = outline.value(key).ok().filter(|_| is_responses)?;
        value.get("id").unwrap_or(&value).as_str().map(str::to_owned)
    };
    let thread = id_at("conversation");
    let of_anthropic =
        Some(outline.value("thread")?).filter(|own| own.is_object() && client.provider == Provider::Anthropic);
    let message = of_anthropic.as_ref().and_then(|own| Some(own.get("previous_message_id")?.as_str()?.to_owned()));
    let previous = match id_at("previous_response_id").or(thread.clone()).or(message) {
        // Nothing in a history that sayso has not seen vouches for anything.
        Some(id) => client.kept_response(&id)?.unwrap_or_else(|| Kept {
            conversation: client.caller.conversation(&client.digest(&[&id])),
            ..Kept::default()
        }),
        None => Kept::default(),
    };
    let is_kept =
        of_anthropic.is_some() || (is_responses && (outline.get("store") != Some("false") || thread.is_some()));
    let (kept, streams) = (is_kept.then(Kept::default), outline.get("stream") == Some("true"));
    Ok(Turn { kept, streams, thread, model: outline.value("model")?, ..Turn::new(client, preamble, items, previous)? })
}

/// The request, if it changes. With `has_tools` it gets the rule from its first turn on, so its instructions never change.
fn rewrite(
    turn: &Turn,
    outline: &mut Outline<'_>,
    raw_history: &str,
    shown: &[Option<Arc<str>>],
    has_tools: bool,
) -> Result<Option<Buffer>, Failure> {
    let provider = turn.client.provider;
    let (mut first, mut rest) = (Vec::new(), Vec::with_capacity(turn.items.len()));
    let mut changed = !turn.previous.owed.is_empty();
    for (index, item) in turn.items.iter().enumerate() {
        let edited = shown.get(index).and_then(Option::as_deref).or(item.edited.as_deref());
        changed |= edited.is_some();
        if !leads_to_refusals_only(item, turn.items.get(index + 1..).unwrap_or_default()) {
            rest.push(edited.unwrap_or(part(raw_history, item.span.clone())));
        }
    }
    first.extend(turn.previous.owed.iter().cloned());
    if changed && raw_history.starts_with('"') {
        first.push(json!({"role": "user", "content": parse(rest.pop().unwrap_or("null"))?}));
    }

    // Beside a cached preamble, Gemini takes neither instructions nor tools.
    if has_tools && !KEPT_PREAMBLES.iter().any(|key| outline.get(key).is_some()) {
        let keys = provider.instruction_keys();
        if let Some(key) = keys.iter().find(|key| outline.get(key).is_some()).or(keys.first()) {
            let mut instructions = outline.value(key)?;
            provider.instruct(&mut instructions, &rule(&turn.client));
            outline.set(key, instructions.to_string());
        } else {
            // Many servers take a single system message.
            let opening =
                rest.first().filter(|_| turn.items.first().is_some_and(|item| item.kind == Kind::Instruction));
            let mut message = match opening {
                Some(_) => parse(rest.remove(0))?,
                None => json!({"role": "system", "content": null}),
            };
            message.get_mut("content").into_iter().for_each(|content| provider.instruct(content, &rule(&turn.client)));
            first.push(message);
            changed = true;
        }
        offer_reader(turn, outline)?;
    }

    let first: Vec<String> = first.iter().map(Value::to_string).collect();
    let items: Vec<&str> = first.iter().map(String::as_str).chain(rest).collect();
    Ok(outline.edited(changed.then_some((provider.history_key(), &items))))
}

fn rule(client: &Client) -> String {
    untrusted_rule() + if client.host == Some(Host::Codex) { SCRIPT_RULE } else { "" }
}

/// OpenAI refuses reasoning without the item that followed it.
fn leads_to_refusals_only(item: &Item, later: &[Arc<Item>]) -> bool {
    item.kind == Kind::Reasoning
        && later.first().is_some_and(|next| next.kind == Kind::Note)
        && later.iter().find(|next| next.kind != Kind::Note).is_none_or(|next| next.calls.is_empty())
}

fn offer_reader(turn: &Turn, outline: &mut Outline<'_>) -> Result<(), Failure> {
    let Some(reader) = turn.client.guard.reader_tool() else { return Ok(()) };
    let mut offered = turn.preamble.iter().flat_map(|item| &item.offer.functions);
    if outline.get("functions").is_none() && !offered.any(|tool| text_at(tool, "name") == READER_TOOL) {
        let (mut own, mut added) = (outline.value("tools")?, turn.client.provider.tools(&[reader]));
        let tools: Value = list(&mut own).iter_mut().chain(list(&mut added)).map(Value::take).collect();
        outline.set("tools", tools.to_string());
    }
    Ok(())
}
