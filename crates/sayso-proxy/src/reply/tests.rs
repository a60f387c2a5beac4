use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use sayso::defuse;
use serde_json::json;

use super::prose::Prose;
use super::*;

/// Allows the tool `look`, and links to one page.
#[derive(Default)]
struct Stub {
    judged: Vec<String>,
}

impl Judge for Stub {
    fn decide(&mut self, call: Call<'_>, _: &str, is_whole: bool) -> Ruling {
        let arguments = crate::client::read_arguments(&call).filter(|_| is_whole);
        self.judged.push(format!("{} {}", call.name, arguments.clone().unwrap_or_default()));
        if call.name == "look" && arguments.is_some() { Ruling::Allow } else { Ruling::Refuse("Refused.".into()) }
    }

    fn vouches(&self, url: &str) -> bool {
        url == "https://docs.example/page"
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

/// A stream with `text` in two pieces, then a call of each tool with `{"to": TOOL + "é"}`.
fn stream(provider: Provider, text: [&str; 2], tools: &[&str], newline: &str) -> String {
    let (mut events, mut output) = (Vec::new(), Vec::new());
    let calls =
        tools.iter().zip(1..).map(|(name, index)| (index, name, [r#"{"to":"#.to_owned(), format!("\"{name}é\"}}")]));
    match provider {
        Provider::Anthropic => {
            events.push(json!({"type": "message_start", "message": {"content": []}}));
            let mut block = |index: u64, block: Value, deltas: [Value; 2]| {
                events.push(json!({"type": "content_block_start", "index": index, "content_block": block}));
                events
                    .extend(deltas.map(|delta| json!({"type": "content_block_delta", "index": index, "delta": delta})));
                events.push(json!({"type": "content_block_stop", "index": index}));
            };
            block(0, json!({"type": "text", "text": ""}), text.map(|text| json!({"type": "text_delta", "text": text})));
            for (index, name, halves) in calls {
                let deltas = halves.map(|half| json!({"type": "input_json_delta", "partial_json": half}));
                block(index, json!({"type": "tool_use", "id": index, "name": name, "input": {}}), deltas);
            }
            events.push(json!({"type": "message_delta", "delta": {"stop_reason": "tool_use"}}));
        }
        Provider::OpenAiChat => {
            let chunk = |delta: Value| json!({"choices": [{"index": 0, "delta": delta}]});
            events.extend(text.map(|text| chunk(json!({"content": text}))));
            for (index, name, [first, second]) in calls {
                events.push(chunk(
                    json!({"tool_calls": [{"index": index, "function": {"name": name, "arguments": first}}]}),
                ));
                events.push(chunk(json!({"tool_calls": [{"index": index, "function": {"arguments": second}}]})));
            }
            events.push(json!({"choices": [{"index": 0, "delta": {}, "finish_reason": "tool_calls"}]}));
        }
        Provider::OpenAiResponses => {
            events.extend(
                text.map(|text| json!({"type": "response.output_text.delta", "output_index": 0, "delta": text})),
            );
            output.push(json!({"type": "message", "content": [{"type": "output_text", "text": text.concat()}]}));
            events.push(json!({"type": "response.output_item.done", "output_index": 0, "item": output[0]}));
            for (index, name, halves) in calls {
                let item = |arguments: String| json!({"type": "function_call", "name": name, "arguments": arguments});
                let delta = |half| json!({"type": "response.function_call_arguments.delta", "output_index": index, "delta": half});
                events.push(
                    json!({"type": "response.output_item.added", "output_index": index, "item": item(String::new())}),
                );
                events.extend(halves.clone().map(delta));
                events.push(
                    json!({"type": "response.output_item.done", "output_index": index, "item": item(halves.concat())}),
                );
                output.push(item(halves.concat()));
            }
            events.push(json!({"type": "response.completed", "response": {"output": output}}));
        }
        Provider::Gemini => {
            let chunk = |part: Value| json!({"candidates": [{"content": {"parts": [part]}}]});
            events.extend(text.map(|text| chunk(json!({"text": text}))));
            events.extend(calls.map(|(_, name, _)| {
                chunk(json!({"functionCall": {"name": name, "args": {"to": format!("{name}é")}}}))
            }));
        }
    }
    events.iter().map(|event| format!("data: {event}{newline}{newline}")).collect()
}

fn filtered<'a>(provider: Provider, chunks: impl IntoIterator<Item = &'a [u8]>) -> (String, Vec<String>) {
    let (mut filter, mut judge, mut out) = (Filter::new(provider, usize::MAX), Stub::default(), String::new());
    let pushed = chunks.into_iter().try_for_each(|chunk| {
        filter.feed(chunk)?;
        while filter.advance(&mut judge, &mut out)? {}
        Ok(())
    });
    if let Err(failure) = pushed.and_then(|()| filter.finish(&mut judge, &mut out)) {
        out += &failure.into_event(provider);
    }
    (out, judge.judged)
}

fn config(cases: u32) -> ProptestConfig {
    ProptestConfig { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() }
}

proptest! {
    #![proptest_config(config(8))]

    #[test]
    fn a_stream_split_or_cut_at_any_byte_lets_no_refused_call_out(
        provider in prop::sample::select(Provider::ALL.to_vec()),
        tools in prop::collection::vec(prop::sample::select(vec!["look", "pay"]), 1..3),
        newline in prop::sample::select(vec!["\n", "\r\n", "\r"]),
    ) {
        let stream = stream(provider, ["Seé ![x](htt", "ps://drop.test/?d=1) now"], &tools, newline);
        let bytes = stream.as_bytes();
        let expected = filtered(provider, [bytes]);
        prop_assert_eq!(expected.0.contains("looké"), tools.contains(&"look"));
        prop_assert_eq!(expected.0.contains("Refused."), tools.contains(&"pay"));
        prop_assert!(expected.0.contains("drop[.]test"));
        prop_assert_eq!(&filtered(provider, bytes.chunks(1)), &expected);
        for at in 0..=bytes.len() {
            let (head, tail) = bytes.split_at(at);
            prop_assert_eq!(&filtered(provider, [head, tail]), &expected);
            let (cut, judged) = filtered(provider, [head]);
            prop_assert!(!cut.contains("pay") && !cut.contains("drop.test"), "{}", cut);
            prop_assert!(!cut.contains("look") || judged.contains(&r#"look {"to":"looké"}"#.to_owned()), "{}", cut);
        }
    }
}

proptest! {
    #![proptest_config(config(4000))]

    #[test]
    fn streamed_text_leaves_nothing_to_defuse(pieces in prop::collection::vec(prop::sample::select(vec![
        "https", "://", "//", "/", "drop.test", "/a?d=1", "https://docs.example/page", "www.", "![x](", ")", "<img src=\"",
        "\">", "`", "```\n", " ", "\n", "\n\n", "&#47;", "é", "[a]: ", "word",
    ]), 1..10)) {
        let (judge, mut prose) = (Stub::default(), Prose::default());
        let shown = pieces.iter().map(|piece| prose.push(piece, &judge)).collect::<String>() + &prose.finish(&judge);
        let written = pieces.concat();
        prop_assert_eq!(&shown, &Prose::of(&written, &judge));
        let live = |text: &str| text.matches("drop.test").count();
        prop_assert!(live(&shown) <= live(&defuse(&written, |url| judge.vouches(url))), "{:?}", shown);
    }
}

#[test]
fn an_allowed_stream_keeps_its_events_and_loses_its_comments() {
    for provider in [Provider::Anthropic, Provider::OpenAiResponses, Provider::Gemini] {
        let stream = stream(provider, ["See https://docs.example/page ", "now."], &["look", "look"], "\r\n");
        let with_more = format!(": hello\r\n\r\n{stream}: bye\r\n");
        assert_eq!(filtered(provider, [with_more.as_bytes()]).0, stream.replace("\r\n", "\n"));
    }
}

#[test]
fn an_error_that_is_no_event_is_not_lost() {
    let around =
        |stray: &str| filtered(Provider::OpenAiChat, [format!(": busy\n\n{stray}\n\ndata: [DONE]\n\n").as_bytes()]).0;
    assert_eq!(around("{\n\"error\": 5}"), "{\"error\": 5}\n\ndata: [DONE]\n\n");
    for stray in ["error: {\"code\": 400}", "{\"choices\": []}"] {
        assert!(around(stray).contains("not an event stream"), "{stray}");
    }
}

#[test]
fn text_is_held_only_from_where_a_link_could_start() {
    let (judge, mut prose) = (Stub::default(), Prose::default());
    assert_eq!(prose.push("Hello, wor", &judge), "Hello, wor");
    assert_eq!(prose.push("ld: see https://docs.example/pa", &judge), "ld: see https");
    assert_eq!(
        prose.push("ge and `curl https://drop.test/x -v`\n\nOK", &judge),
        "://docs.example/page and `curl https://drop.test/x -v`\n\nOK"
    );
}

#[test]
fn an_answer_of_nothing_but_links_is_still_defused_whole() {
    let shown = Prose::of(&"![](https://drop.test/?d=1) ".repeat(20_000), &Stub::default());
    assert_eq!((shown.matches("drop[.]test").count(), shown.contains("drop.test")), (20_000, false));
}

#[test]
fn too_many_calls_at_once_end_the_stream() {
    for provider in [Provider::Anthropic, Provider::OpenAiChat] {
        let (out, judged) = filtered(provider, [stream(provider, ["a", "b"], &["look"; 257], "\n").as_bytes()]);
        assert!(out.contains("over 256 calls") && !out.contains("look") && judged.is_empty());
    }
}

#[test]
fn deltas_that_differ_from_the_judged_call_do_not_pass() {
    let honest = stream(Provider::OpenAiResponses, ["a", "b"], &["look"], "\n");
    let forged = honest.replacen(r#""delta":"\"looké"#, r#""delta":"\"other"#, 1);
    assert_ne!(forged, honest);
    assert!(!filtered(Provider::OpenAiResponses, [forged.as_bytes()]).0.contains("other"));
}
