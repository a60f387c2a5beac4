//! The proxy's readers of paths, requests, replies and scripts.

use axum::http::Method;
use sayso::envelope::Provider;
use sayso::envelope::wire::{Call, Entry};
use serde_json::Value;

use crate::endpoint::Endpoint;
use crate::failure::Failure;
use crate::outline::{self, Outline};
use crate::reply::{self, Filter, Judge, Ruling};
use crate::script::Script;

pub fn path(path: &str) {
    let Ok(uri) = format!("/{path}").parse::<axum::http::Uri>() else { return };
    if Endpoint::of(&Method::POST, uri.path()) == Some(Endpoint::Plain) {
        let decoded = percent_encoding::percent_decode_str(uri.path()).decode_utf8_lossy();
        let resolved = url::Url::parse(&format!("http://provider.example{decoded}")).unwrap();
        let read = Endpoint::of(&Method::POST, resolved.path());
        assert!(!matches!(read, Some(Endpoint::Turn(_) | Endpoint::Kept(_))), "a turn passes uninspected");
    }
}

pub fn script(source: &str) {
    let Some(script) = Script::read(source) else { return };
    let mut parser = tree_sitter::Parser::new();
    parser.set_language(&tree_sitter_javascript::LANGUAGE.into()).unwrap();
    let tree = parser.parse(source, None).unwrap();
    let (mut nodes, mut uses) = (vec![tree.root_node()], 0);
    while let Some(node) = nodes.pop() {
        uses += usize::from(node.kind() == "identifier" && &source[node.byte_range()] == "tools");
        nodes.extend(node.children(&mut node.walk()));
    }
    assert_eq!(uses, script.calls.len(), "the tools are used unseen");
}

pub fn request(text: &str) {
    for provider in Provider::ALL {
        let (key, mut items) = (provider.history_key(), Vec::new());
        let read = Outline::read(text, key, |start| {
            let (spans, length) = outline::items(&text[start..], 0, None)?;
            items.extend(spans.into_iter().map(|span| &text[start..][span]));
            Ok(length)
        });
        let (Ok(mut read), Ok(mut whole)) = (read, serde_json::from_str::<Value>(text)) else { continue };
        for (index, item) in items.into_iter().enumerate() {
            let Ok(mut item) = outline::parse(item) else { continue };
            assert_eq!(&item, whole[key].get(index).unwrap_or(&whole[key]));
            for entry in provider.entries(&mut item) {
                if let Entry::Result(output) = entry {
                    output.into_texts();
                }
            }
        }
        read.set("added", "1".into());
        whole["added"] = 1.into();
        assert_eq!(serde_json::from_slice::<Value>(read.edited(None).unwrap().as_ref()).unwrap(), whole);
    }
}

/// Allows only the tool `look`.
struct Strict;

impl Judge for Strict {
    fn decide(&mut self, call: Call<'_>, _: &str, is_whole: bool) -> Ruling {
        if is_whole && call.name == "look" { Ruling::Allow } else { Ruling::Refuse("Refused.".into()) }
    }

    fn vouches(&self, _: &str) -> bool {
        false
    }

    fn fill(&self, _: &str) -> Option<String> {
        None
    }

    fn observe(&mut self, _: &Value) -> Result<(), Failure> {
        Ok(())
    }

    fn keeps(&mut self, _: &str, _: Option<Value>) -> Result<(), Failure> {
        Ok(())
    }
}

pub fn reply(text: &str) {
    for provider in Provider::ALL {
        if let Ok(edited) = reply::whole(provider, text.as_bytes(), &mut Strict) {
            assert_no_refused_call(provider, edited.as_deref().unwrap_or(text), false);
        }
        let (head, tail) = super::halves(text);
        let stream = filtered(provider, &[text.as_bytes()]);
        assert_eq!(stream, filtered(provider, &[head, tail]), "the chunks' sizes matter");
        for data in stream.lines().filter_map(|line| line.strip_prefix("data:")) {
            assert_no_refused_call(provider, data, true);
        }
    }
}

fn filtered(provider: Provider, chunks: &[&[u8]]) -> String {
    let (mut filter, mut out) = (Filter::new(provider, usize::MAX), String::new());
    let _ = (chunks.iter().try_for_each(|chunk| {
        filter.feed(chunk)?;
        while filter.advance(&mut Strict, &mut out)? {}
        Ok(())
    }))
    .and_then(|()| filter.finish(&mut Strict, &mut out));
    out
}

/// Looks where the provider's SDKs look for a call.
fn assert_no_refused_call(provider: Provider, json: &str, is_event: bool) {
    let Ok(reply) = serde_json::from_str::<Value>(json) else { return };
    let is = |kind: &str| reply["type"] == kind;
    let (call, kind) = match provider {
        Provider::Anthropic if !is_event => (&reply["content"][0], Some("tool_use")),
        Provider::OpenAiResponses if !is_event => (&reply["output"][0], Some("function_call")),
        Provider::OpenAiChat if !is_event => (&reply["choices"][0]["message"]["tool_calls"][0]["function"], None),
        Provider::Anthropic if is("content_block_start") => (&reply["content_block"], Some("tool_use")),
        Provider::Anthropic if is("message_start") => (&reply["message"]["content"][0], Some("tool_use")),
        Provider::OpenAiResponses if is("response.output_item.done") => (&reply["item"], Some("function_call")),
        Provider::OpenAiResponses if is("response.completed") => {
            (&reply["response"]["output"][0], Some("function_call"))
        }
        Provider::Anthropic | Provider::OpenAiResponses => return,
        Provider::OpenAiChat => (&reply["choices"][0]["delta"]["tool_calls"][0]["function"], None),
        Provider::Gemini => (&reply["candidates"][0]["content"]["parts"][0]["functionCall"], None),
    };
    assert!(call["name"] != "pay" || kind.is_some_and(|kind| call["type"] != kind), "a refused call passes: {json}");
}
