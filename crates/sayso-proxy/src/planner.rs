//! The agent's own provider, key and model as the planner, for the length of one request.

use std::time::Duration;

use axum::http::header::{ACCEPT, ACCEPT_ENCODING, CONTENT_LENGTH};
use axum::http::{HeaderMap, HeaderValue};
use sayso::Planner;
use sayso::envelope::Provider;
use sayso::envelope::wire::text_at;
use serde_json::{Value, json};
use tokio::runtime::Handle;

use crate::failure::Failure;
use crate::transport::Limits;

/// Anthropic wants a limit. Every model of theirs takes this one.
const MOST_TOKENS: u32 = 4096;

pub struct AgentsModel {
    pub provider: Provider,
    pub http: reqwest::Client,
    pub runtime: Handle,
    pub limits: Limits,
    /// Those of the agent's own request.
    pub address: String,
    pub headers: HeaderMap,
    pub model: Value,
}

impl Planner for AgentsModel {
    fn answer(&self, system: &str, user: &str, timeout: Duration) -> Result<String, String> {
        let reply = self.runtime.block_on(self.post(&self.request(system, user), timeout));
        reply.map(|reply| self.text_of(&reply)).map_err(Failure::into_cause)
    }
}

impl AgentsModel {
    fn request(&self, system: &str, user: &str) -> Value {
        let (model, turn) = (&self.model, json!({"role": "user", "content": user}));
        match self.provider {
            Provider::Anthropic => {
                json!({"model": model, "max_tokens": MOST_TOKENS, "system": system, "messages": [turn]})
            }
            Provider::OpenAiChat => json!({"model": model, "messages": [{"role": "system", "content": system}, turn]}),
            Provider::OpenAiResponses => {
                json!({"model": model, "instructions": system, "input": [turn], "store": false})
            }
            Provider::Gemini => json!({
                "systemInstruction": {"parts": [{"text": system}]},
                "contents": [{"role": "user", "parts": [{"text": user}]}],
            }),
        }
    }

    async fn post(&self, request: &Value, timeout: Duration) -> Result<Value, Failure> {
        let mut headers = self.headers.clone();
        headers.remove(CONTENT_LENGTH);
        // Under the same key, a provider would repeat its reply to the agent.
        headers.remove("idempotency-key");
        headers.insert(ACCEPT, HeaderValue::from_static("application/json"));
        headers.insert(ACCEPT_ENCODING, HeaderValue::from_static("identity"));
        let address = self.address.replace(":streamGenerateContent", ":generateContent").replace("alt=sse", "alt=json");
        let response = self.http.post(address).headers(headers).json(request).timeout(timeout).send().await?;
        if !response.status().is_success() {
            return Err(Failure::of_upstream(format_args!("the provider answered {}", response.status())));
        }
        let body = self.limits.whole_reply(&response.headers().clone(), response).await?;
        serde_json::from_slice(&body).map_err(|_| Failure::of_upstream("the provider's reply is not JSON"))
    }

    /// Reasoning is left out.
    fn text_of(&self, reply: &Value) -> String {
        let at = |value: &Value, pointer| value.pointer(pointer).and_then(Value::as_array).cloned().unwrap_or_default();
        let parts = match self.provider {
            Provider::Anthropic => at(reply, "/content"),
            Provider::OpenAiChat => vec![json!({"text": reply.pointer("/choices/0/message/content")})],
            Provider::OpenAiResponses => {
                let output = at(reply, "/output");
                output
                    .iter()
                    .filter(|item| text_at(item, "type") == "message")
                    .flat_map(|item| at(item, "/content"))
                    .collect()
            }
            Provider::Gemini => at(reply, "/candidates/0/content/parts"),
        };
        parts
            .iter()
            .filter(|part| part.get("thought") != Some(&Value::Bool(true)))
            .map(|part| text_at(part, "text"))
            .collect()
    }
}
