//! The tools that a request offers. Those that the provider runs can only be stopped here.

use sayso::envelope::wire::{list, text_at};
use sayso::envelope::{Provider, mcp_definition};
use sayso::{Door, ToolCall};
use serde_json::{Value, json};

use super::outline::Outline;
use crate::client::Client;
use crate::failure::Failure;

/// How the types begin of tools that the client runs, or that hold such tools.
const CLIENTS: [&str; 10] = [
    "function",
    "custom",
    "namespace",
    "bash",
    "text_editor",
    "computer",
    "browser_toolset",
    "memory",
    "local_shell",
    "apply_patch",
];

/// Likewise, of tools that the provider runs, and that reach no address of the model's choice.
const CONTAINED: [&str; 19] = [
    "web_search_2",
    "code_execution",
    "tool_search",
    "advisor",
    "wait",
    "clock",
    "video_read",
    "mcp_toolset",
    "file_search",
    "image_generation",
    "programmatic_tool_calling",
    "googleSearch",
    "google_search",
    "googleMaps",
    "google_maps",
    "codeExecution",
    "fileSearch",
    "enterpriseWebSearch",
    "enterprise_web_search",
];

/// What a list of tools holds.
#[derive(Default)]
pub struct Offer {
    pub has_client_tools: bool,
    /// Its functions, in MCP's form.
    pub functions: Vec<Value>,
    /// Its groups of functions. Hosts put a server's instructions in their descriptions.
    pub namespaces: Vec<Value>,
}

impl Offer {
    /// Adds `tools`, and says whether one had to be narrowed.
    pub fn add(&mut self, client: &Client, tools: &mut Value) -> Result<bool, Failure> {
        let mut narrowed = false;
        for tool in list(tools) {
            if client.provider != Provider::Gemini {
                let kind = Some(text_at(tool, "type")).filter(|kind| !kind.is_empty()).unwrap_or("function").to_owned();
                narrowed |= self.police(client, &kind, tool)?;
                self.functions.extend(mcp_definition(tool));
                self.namespaces.extend((kind == "namespace").then(|| tool.clone()));
                continue;
            }
            for (kind, tool) in tool.as_object_mut().into_iter().flatten().filter(|(_, tool)| !tool.is_null()) {
                self.police(client, kind, tool)?;
                self.functions
                    .extend(list(tool).iter().filter(|_| kind.starts_with("function")).filter_map(mcp_definition));
            }
        }
        Ok(narrowed)
    }

    fn police(&mut self, client: &Client, kind: &str, tool: &mut Value) -> Result<bool, Failure> {
        let is_among = |kinds: &[&str]| kinds.iter().any(|start| kind.starts_with(start));
        let at = |pointer| tool.pointer(pointer).filter(|value| !value.is_null());
        let is_local = kind == "shell" && at("/environment/type").is_none_or(|place| place == "local");
        // Each of its calls comes to the client for approval, and is judged on the way.
        let asks_first = kind == "mcp" && at("/require_approval").is_none_or(|when| when == "always");
        if is_among(&CLIENTS) || is_local || asks_first {
            self.has_client_tools = true;
            return Ok(false);
        }
        let has_domains = at("/allowed_domains/0").or(at("/filters/allowed_domains/0")).is_some();
        let is_offline =
            kind == "code_interpreter" && at("/container/type").is_some() && at("/container/network_policy").is_none();
        // Anthropic's search takes a query alone; OpenAI's also opens pages, unless it is told to use its index.
        let opens_pages = client.provider == Provider::OpenAiResponses && kind.starts_with("web_search");
        if (is_among(&CONTAINED) && !opens_pages) || has_domains || is_offline || is_permitted(client, kind) {
            return Ok(false);
        }
        match tool.as_object_mut().filter(|_| opens_pages && !kind.contains("preview")) {
            Some(search) => Ok(search.insert("external_web_access".into(), false.into()) != Some(false.into())),
            None => Err(refuse(client, kind)),
        }
    }
}

/// The tools that a request has the provider run by some other means than listing them.
pub fn unlisted(outline: &Outline<'_>) -> Vec<&'static str> {
    let has = |key, part| outline.get(key).is_some_and(|json| json.contains(part));
    let is_there = [
        ("mcp", has("mcp_servers", "{")),
        ("web_search_options", has("web_search_options", "{")),
        // The provider keeps these, with any tools in them.
        ("prompt", has("prompt", "\"id\"")),
        ("cachedContent", has("cachedContent", "\"") || has("cached_content", "\"")),
        // OpenRouter's, and Groq's.
        ("web", has("plugins", "\"web\"") || has("model", ":online")),
        ("compound", has("compound_custom", "{") || has("model", "groq/compound")),
    ];
    is_there.into_iter().filter_map(|(kind, is_there)| is_there.then_some(kind)).collect()
}

pub fn is_permitted(client: &Client, kind: &str) -> bool {
    !client.guard.enforces() || client.guard.config().proxy.permits(kind)
}

/// Logs that a request was refused for offering a tool of this type.
pub fn refuse(client: &Client, kind: &str) -> Failure {
    let kind: String = kind.chars().filter(|next| next.is_ascii_alphanumeric() || *next == '_').take(64).collect();
    let reason = format!(
        "The provider would run `{kind}` itself, where it could carry data out unjudged. Remove the tool, limit it with \
         allowed_domains, or permit it in sayso.toml: proxy.provider_tools = [\"{kind}\"]."
    );
    let conversation = client.guard.conversation(Door::Proxy, client.conversation.as_deref().unwrap_or("proxy"));
    conversation.refuse(&ToolCall::new("", kind, json!({})), &reason);
    Failure::of_request(reason)
}
