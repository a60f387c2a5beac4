use sayso_envelope::{Block, Error, Image, Part, Prompt, Provider, ToolUse, Trust, mcp_definition, normalize};
use serde_json::{Value, json};

/// A reply with signed reasoning and two parallel calls; where its turn is in the response, and in the next request.
fn response(provider: Provider) -> (Value, &'static str, &'static str) {
    match provider {
        Provider::Anthropic => (
            json!({"content": [
                {"type": "thinking", "thinking": "", "signature": "SIGNED"},
                {"type": "text", "text": "Looking."},
                {"type": "tool_use", "id": "a", "name": "read", "input": {"z": 1, "a": 2}},
                {"type": "tool_use", "id": "b", "name": "list", "input": {}}]}),
            "/content",
            "/messages/1/content",
        ),
        Provider::OpenAiChat => (
            json!({"choices": [{"message": {"role": "assistant", "content": "Looking.", "reasoning": "SIGNED", "tool_calls": [
                {"id": "a", "type": "function", "function": {"name": "read", "arguments": "{\"z\": 1, \"a\": 2}"}},
                {"id": "b", "type": "function", "function": {"name": "list", "arguments": ""}}]}}]}),
            "/choices/0/message",
            "/messages/2",
        ),
        Provider::OpenAiResponses => (
            json!({"output": [
                {"type": "reasoning", "id": "rs", "summary": [], "encrypted_content": "SIGNED"},
                {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "Looking."}]},
                {"type": "function_call", "call_id": "a", "name": "read", "arguments": "{\"z\": 1, \"a\": 2}"},
                {"type": "function_call", "call_id": "b", "name": "list", "arguments": "{}"}]}),
            "/output/0",
            "/input/2",
        ),
        Provider::Gemini => (
            json!({"candidates": [{"content": {"role": "model", "parts": [
                {"text": "Hmm.", "thought": true},
                {"text": "Looking."},
                {"functionCall": {"name": "read", "args": {"z": 1, "a": 2}}, "thoughtSignature": "SIGNED"},
                {"functionCall": {"name": "list"}}]}}]}),
            "/candidates/0/content/parts",
            "/contents/1/parts",
        ),
    }
}

/// The results arrive out of order, with the user's next words between them.
fn history(provider: Provider) -> Vec<Block> {
    let reply = Block::reply(response(provider).0, provider).unwrap();
    let [first, second] = [0, 1].map(|index| reply.tool_calls()[index].id.clone());
    let rest = [Block::tool_error(second, "SECOND"), Block::user("LATER"), Block::tool_result(first, "FIRST")];
    [Block::user("Go"), reply].into_iter().chain(rest).collect()
}

fn body(blocks: &[Block], provider: Provider) -> Value {
    normalize(blocks, provider).unwrap().into()
}

#[test]
fn a_reply_goes_back_as_it_came_even_after_storage() {
    for provider in Provider::ALL {
        let (response, in_response, in_request) = response(provider);
        let blocks: Vec<Block> = serde_json::from_value(json!(history(provider))).unwrap();
        assert_eq!(blocks[1].content().unlabelled_text(), "Looking.");
        assert_eq!(blocks[1].tool_calls()[0].arguments, json!({"z": 1, "a": 2}));
        assert_eq!(blocks[1].tool_calls()[1].arguments, json!({}));
        assert!(!blocks[1].may_carry_injection());
        let sent = body(&blocks, provider);
        assert_eq!(sent.pointer(in_request).unwrap().to_string(), response.pointer(in_response).unwrap().to_string());
        assert_eq!(sent, body(&history(provider), provider), "reading the same reply again changed the bytes");
    }
}

#[test]
fn results_are_native_and_follow_their_calls_in_order() {
    for (provider, first, second) in [
        (Provider::Anthropic, "/messages/2/content/0/content/0/text", "/messages/2/content/1/content/0/text"),
        (Provider::OpenAiChat, "/messages/3/content", "/messages/4/content"),
        (Provider::OpenAiResponses, "/input/6/output", "/input/7/output"),
        (
            Provider::Gemini,
            "/contents/2/parts/0/functionResponse/response/output",
            "/contents/2/parts/1/functionResponse/response/error",
        ),
    ] {
        let sent = body(&history(provider), provider);
        for (pointer, text) in [(first, "FIRST"), (second, "SECOND")] {
            let fenced = sent.pointer(pointer).unwrap().as_str().unwrap();
            assert!(fenced.starts_with("<untrusted_tool_result_") && fenced.contains(text));
            assert_eq!(sent.to_string().matches(text).count(), 1);
        }
        assert!(sent.to_string().find("LATER") > sent.to_string().find("SECOND"));
    }
}

#[test]
fn history_moves_to_another_provider_without_its_signatures() {
    for from in Provider::ALL {
        for to in Provider::ALL.into_iter().filter(|to| *to != from) {
            let sent = body(&history(from), to).to_string();
            assert!(!sent.contains("SIGNED") && sent.contains("Looking.") && sent.contains("FIRST"), "{from} to {to}");
            assert_eq!(sent.matches("skip_thought_signature_validator").count(), usize::from(to == Provider::Gemini));
        }
    }
}

#[test]
fn every_call_needs_exactly_one_result() {
    let call = |id: &str| Block::calls([ToolUse { id: id.into(), name: "read".into(), arguments: json!({}) }]);
    let result = |id: &str| Block::tool_result(id, "text");
    for provider in Provider::ALL {
        let error = |blocks: &[Block]| normalize(blocks, provider).unwrap_err();
        assert_eq!(error(&[call("a")]), Error::UnansweredCall("a".into()));
        assert_eq!(error(&[call("a"), result("b")]), Error::UnknownCall("b".into()));
        assert_eq!(error(&[call("a"), result("a"), result("a")]), Error::UnknownCall("a".into()));
        assert_eq!(error(&[result("")]), Error::MissingCallId);
        assert!(normalize(&[call("a"), result("a"), call("a"), result("a")], provider).is_ok());
        assert_eq!(normalize(&[result("a")], provider).is_ok(), provider == Provider::OpenAiResponses);
    }
}

#[test]
fn images_stay_in_their_role() {
    let image = Image::from_bytes(b"PNG", "image/png");
    let call = Block::calls([ToolUse { id: "a".into(), name: "look".into(), arguments: json!({}) }]);
    let blocks = [call, Block::tool_result("a", vec![Part::Text("Seen".into()), Part::Image(image.clone())])];
    for (provider, pointer) in [
        (Provider::Anthropic, "/messages/1/content/0/content/1/source/data"),
        (Provider::OpenAiResponses, "/input/2/output/1/image_url"),
        (Provider::Gemini, "/contents/1/parts/0/functionResponse/parts/0/inlineData/data"),
    ] {
        assert!(body(&blocks, provider).pointer(pointer).unwrap().as_str().unwrap().ends_with("UE5H"));
    }
    assert!(matches!(normalize(&blocks, Provider::OpenAiChat), Err(Error::Unsupported { .. })));

    let sent = body(&[Block::document(image, "scan")], Provider::OpenAiChat);
    let parts = &sent["messages"][1]["content"];
    assert_eq!(parts[1]["image_url"]["url"], "data:image/png;base64,UE5H");
    assert_eq!(parts[0]["text"].as_str().unwrap().replace('<', "</"), parts[2]["text"]);
}

#[test]
fn instructions_and_notes_take_their_own_roles() {
    let blocks = [Block::system("Be brief."), Block::agent_internal("A plan."), Block::user("Go")];
    let sent = body(&blocks, Provider::OpenAiResponses);
    let roles: Vec<&Value> = sent["input"].as_array().unwrap().iter().map(|item| &item["role"]).collect();
    assert_eq!(roles, ["developer", "developer", "assistant", "user"]);
}

#[test]
fn a_tool_that_the_provider_ran_makes_the_reply_untrusted() {
    for (provider, response) in [
        (Provider::Anthropic, json!({"content": [{"type": "web_search_tool_result"}]})),
        (Provider::OpenAiChat, json!({"role": "assistant", "annotations": [{"type": "url_citation"}]})),
        (Provider::OpenAiResponses, json!({"output": [{"type": "mcp_call"}]})),
        (Provider::Gemini, json!({"candidates": [{"groundingMetadata": {}}]})),
    ] {
        assert_eq!(Block::reply(response, provider).unwrap().trust_level(), Trust::Untrusted);
    }
}

#[test]
fn free_text_and_broken_arguments_keep_the_history_valid() {
    let response = json!({"output": [
        {"type": "custom_tool_call", "call_id": "a", "name": "sql", "input": "select 1"},
        {"type": "function_call", "call_id": "b", "name": "read", "arguments": "{\"cut"}]});
    let reply = Block::reply(response, Provider::OpenAiResponses).unwrap();
    assert_eq!(reply.tool_calls()[1].arguments, "{\"cut");
    let sent = body(&[reply, Block::tool_result("a", "1"), Block::tool_error("b", "?")], Provider::OpenAiResponses);
    assert_eq!(
        [&sent["input"][3]["type"], &sent["input"][4]["type"]],
        ["custom_tool_call_output", "function_call_output"]
    );
}

#[test]
fn another_providers_reply_is_refused() {
    for from in Provider::ALL {
        for to in Provider::ALL.into_iter().filter(|to| *to != from) {
            assert!(matches!(Block::reply(response(from).0, to), Err(Error::NotAReply { .. })));
        }
    }
}

#[test]
fn a_definition_survives_the_trip_through_each_format() {
    let tools =
        [json!({"name": "read", "description": "Reads.", "inputSchema": {"type": "object", "required": ["a"]}})];
    for provider in Provider::ALL {
        let sent = Prompt::new(&[]).tools(&tools).body(provider).unwrap();
        let tool = &sent["tools"][0];
        assert_eq!(mcp_definition(tool.pointer("/functionDeclarations/0").unwrap_or(tool)).unwrap(), tools[0]);
    }
    assert_eq!(mcp_definition(&json!({"type": "web_search_20250305", "name": "web_search"})), None);
}
