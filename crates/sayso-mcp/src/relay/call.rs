//! The requests that the gate decides: tool calls, and reads of resources.

use std::sync::Arc;

use sayso::{Conversation, Effect, Outcome, Permit, READER_TOOL};
use serde_json::{Value, json};

use super::approval::{self, Stopped};
use super::backend::Backend;
use super::catalog::{self, Entry, List};
use super::dispatch::unknown_resource;
use super::exchange::Exchange;
use super::forward::forward;
use super::identity::{Identified, identify};
use super::quarantine;
use super::saving::Saving;
use super::screen::{Completes, screen_result};
use super::tasks::{self, Task};
use crate::OnDrop;
use crate::upstream::{Connection, Terms, credential_headers};
use crate::wire::revision::Era;
use crate::wire::{Fault, Kind, Message, ambiguity, headers, raw};

/// Where a server that asked for it finds the capability.
const CAPABILITY: [&str; 2] = ["_meta", "sayso/capability"];

/// The tool that a read of a resource counts as.
const READ_RESOURCE: &str = "read_resource";

const OPEN_SCHEMES: [&str; 12] =
    ["file", "http", "https", "ws", "wss", "ftp", "ftps", "sftp", "ssh", "git", "smb", "s3"];

pub async fn tool(exchange: &Arc<Exchange>) -> Result<Message, Fault> {
    let (session, request) = (&exchange.session, &exchange.request);
    let _calling = session.calling.subscribe();
    let shown = request.string(&["name"]).ok_or_else(|| Fault::invalid_params("a call needs the name of a tool"))?;
    if shown == READER_TOOL && session.guard.reader_tool().is_some() {
        return quarantine::read(exchange).await;
    }
    let found = catalog::find(session, List::Tools, &shown).await;
    let (backend, mut tool) = found.ok_or_else(|| Fault::invalid_params("Unknown tool"))?;

    let input_schema = tool.definition.get("inputSchema");
    let arguments = ambiguity::arguments(request, input_schema)?;
    if let (Some(given), Some(schema)) = (&exchange.parameters, input_schema) {
        headers::check_parameters(given, schema, &arguments)?;
    }
    let mut identified = identify(exchange, &backend, &shown, &tool.name, arguments)?;
    let filled = match identified.conversation.fill_call(&mut identified.call) {
        Ok(filled) => filled.then(|| request.with(&["arguments"], &identified.call.arguments)),
        Err(error) => {
            let refusal = identified.conversation.refuse(&identified.call, &format!("It was not filled in: {error}."));
            return Ok(quarantine::failed(&refusal.message));
        }
    };
    let request = filled.as_ref().unwrap_or(request);
    let Identified { conversation, call, .. } = &identified;
    let permit = async {
        if !session.client.caller.may_use(backend.name(), Some(&tool.name)) {
            let reason = "This caller has not been given the tool.";
            return Err(Stopped::Told(conversation.refuse(call, reason).message));
        }
        if tool.held {
            Box::pin(approval::of_change(exchange, &backend, conversation, call)).await?;
            tool = catalog::find(session, List::Tools, &shown).await.map_or_else(|| tool.clone(), |(_, tool)| tool);
        }
        approval::of_call(exchange, conversation, call).await
    };
    let permit = match permit.await {
        Ok(permit) => permit,
        Err(Stopped::Failed(fault)) => return Err(fault),
        Err(Stopped::Asks(result)) => return Ok(result),
        // A call that asked to be a task has no result of its own to fail with.
        Err(Stopped::Told(words)) if request.get(&["task"]).is_some() => return Err(Fault::new(Fault::REFUSED, words)),
        Err(Stopped::Told(words)) => {
            return Ok(Message::result("null", json!({"content": [{"type": "text", "text": words}], "isError": true})));
        }
    };
    let request = if tool.name == shown { request.clone() } else { request.with(&["name"], raw::quote(&tool.name)) };
    run(exchange, &backend, conversation, permit, request, &tool).await
}

/// A resource's URI can carry data out or name a secret file, just as a tool's argument can.
pub async fn resource(exchange: &Arc<Exchange>) -> Result<Message, Fault> {
    let uri = exchange.request.string(&["uri"]).ok_or_else(|| Fault::invalid_params("a read needs a URI"))?;
    let mut outcome = Err(unknown_resource(exchange, &uri));
    for backend in catalog::holders(&exchange.session, &uri).await {
        let identified = identify(exchange, &backend, READ_RESOURCE, READ_RESOURCE, as_arguments(&uri))?;
        let Identified { conversation, call, .. } = &identified;
        let permit = match approval::of_call(exchange, conversation, call).await {
            Ok(permit) => permit,
            Err(Stopped::Told(words)) => return Err(Fault::new(Fault::REFUSED, words)),
            Err(Stopped::Asks(result)) => return Ok(result),
            Err(Stopped::Failed(fault)) => return Err(fault),
        };
        let entry = Entry::unlisted(READ_RESOURCE);
        outcome = run(exchange, &backend, conversation, permit, exchange.request.clone(), &entry).await;
        if outcome.as_ref().is_ok_and(|reply| reply.kind() == Kind::Result) {
            break;
        }
    }
    outcome
}

/// A URI in a scheme of the server's own goes to that server alone, as a search does. Others name a file or a site.
fn as_arguments(uri: &str) -> Value {
    let lowered = uri.trim().to_lowercase();
    let (scheme, rest) = lowered.split_once(':').unwrap_or(("file", ""));
    let leads_out = scheme.split(['+', '-']).any(|part| OPEN_SCHEMES.contains(&part))
        || ["://", "%3a%2f%2f"].iter().any(|nested| rest.contains(nested));
    if leads_out { json!({"uri": uri}) } else { json!({"query": uri}) }
}

/// Forwards the call that `permit` allows, and logs how it ended.
async fn run(
    exchange: &Arc<Exchange>,
    backend: &Arc<Backend>,
    conversation: &Conversation,
    permit: Permit,
    mut request: Message,
    tool: &Entry,
) -> Result<Message, Fault> {
    if let Some(arguments) = conversation.restored(permit.call())? {
        request = request.with(&["arguments"], arguments);
    }
    let permit = Arc::new(permit);
    let call_id = &permit.call().id;
    let cancelled = OnDrop::new(|| drop(conversation.settle(call_id, Outcome::Cancelled)));
    let is_local = !backend.server().is_remote();
    let saving = if is_local { Saving::begin(&exchange.session.guard, &permit).await? } else { None };
    let sent = send(exchange, backend, &permit, request, tool).await;
    if let Some(saving) = saving {
        saving.finish().await;
    }
    cancelled.disarm();
    let (reply, own_process) = sent.inspect_err(|_| drop(conversation.settle(call_id, Outcome::Failed)))?;
    let output_schema = tool.definition.get("outputSchema");
    let completes = match tasks::handle_in(&reply) {
        Some(id) => {
            let (conversation, call_id) = (conversation.clone(), call_id.clone());
            let task = Task { id, conversation, call_id, output_schema: output_schema.cloned(), own_process };
            tasks::remember(&exchange.session, backend, task)?;
            None
        }
        None => Some(Completes { call_id, output_schema }),
    };
    screen_result(exchange, conversation, backend, reply, completes).await
}

/// Returns the reply, and the process if one was started for this call alone.
async fn send(
    exchange: &Arc<Exchange>,
    backend: &Arc<Backend>,
    permit: &Arc<Permit>,
    mut request: Message,
    tool: &Entry,
) -> Result<(Message, Option<Connection>), Fault> {
    let (guard, server) = (&exchange.session.guard, backend.server());
    if server.wants_capability {
        request = request.with(&CAPABILITY, raw::quote(&guard.capability_token(permit)?));
    }
    let mut acting = Vec::new();
    let config = guard.config();
    let settings = config.servers.get(server.name());
    if permit.effect() != Effect::Read && settings.is_some_and(|settings| !settings.acting_credentials.is_empty()) {
        let (guard, permit) = (guard.clone(), permit.clone());
        acting = crate::blocking(move || guard.acting_credentials(&permit)).await??;
    }

    let standing = backend.upstream.connection().await?;
    if backend.roots.are_wanted(&backend.upstream.context.strays).await {
        Box::pin(backend.roots.supply(exchange, &standing)).await?;
    }
    let (mut terms, mut own_process) = (Terms::default(), None);
    if server.is_remote() {
        terms.headers = exchange.parameters.clone().unwrap_or_default();
        if let (Era::Modern, Some(schema)) = (standing.era, tool.definition.get("inputSchema")) {
            terms.headers.extend(headers::parameters(schema, &permit.call().arguments));
        }
        terms.headers.extend(credential_headers(&acting)?);
        terms.permit = Some(permit.clone());
    } else if !acting.is_empty() {
        own_process = Some(Box::pin(backend.upstream.for_one_call(&standing, &acting)).await?);
    }

    // A modern client knows nothing of a legacy server's tasks, so the gateway waits for one in its place.
    let awaits_task = (exchange.era, standing.era) == (Era::Modern, Era::Legacy)
        && tool.definition.pointer("/execution/taskSupport").and_then(Value::as_str) == Some("required");
    if awaits_task {
        request = request.with(&["task"], "{}");
    }
    drop(standing);
    let mut reply = forward(exchange, backend, own_process.as_ref(), request, terms).await?;
    if let Some(id) = tasks::handle_in(&reply).filter(|_| awaits_task) {
        let request = Message::request("null", "tasks/result", json!({"taskId": id}));
        reply = Box::pin(forward(exchange, backend, own_process.as_ref(), request, Terms::default())).await?;
    }
    Ok((reply, own_process))
}
