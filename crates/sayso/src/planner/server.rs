//! A Chat Completions server as the planner.

use std::time::Duration;

use sayso_settings::Credential;
use serde_json::json;
use url::Url;

use super::Planner;
use crate::Guard;

pub(super) struct Server {
    pub guard: Guard,
    pub url: Url,
    pub model: String,
    pub key: Option<Credential>,
}

impl Planner for Server {
    /// The request sets no temperature or format, since some models refuse each.
    fn answer(&self, system: &str, user: &str, timeout: Duration) -> Result<String, String> {
        let key = self.key.as_ref().map(|key| self.guard.credential("planner.key", key)).transpose();
        let messages = json!([{"role": "system", "content": system}, {"role": "user", "content": user}]);
        let request = json!({"model": self.model, "messages": messages});
        crate::http::complete_chat(&self.url, key.map_err(|error| error.to_string())?, &request, timeout)
    }
}
