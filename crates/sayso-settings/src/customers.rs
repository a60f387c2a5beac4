//! What a support desk's customers may confirm themselves.

use std::collections::BTreeMap;
use std::num::NonZeroU32;

use schemars::JsonSchema;
use serde::Deserialize;

/// The calls of one tool that an outsider may confirm. A call with any argument that is not listed is a ticket.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct CustomerAction {
    /// The arguments that name the customer's own records, each with its place among the facts: `order_id = "orders.id"`.
    pub own: BTreeMap<String, String>,
    /// The largest value of a numeric argument.
    #[serde(default)]
    pub at_most: BTreeMap<String, f64>,
    /// The values that an argument may have.
    #[serde(default)]
    pub only: BTreeMap<String, Vec<serde_json::Value>>,
    /// The arguments that may hold whatever the customer confirms.
    #[serde(default)]
    pub free: Vec<String>,
    /// How often the tool may be confirmed for one record. The count starts again after 30 days with none.
    #[serde(default = "once")]
    pub times: NonZeroU32,
}

fn once() -> NonZeroU32 {
    NonZeroU32::MIN
}
