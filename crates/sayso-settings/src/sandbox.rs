//! What confined commands and servers may do beyond the defaults.

use std::borrow::Cow;
use std::fmt;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::value::MapAccessDeserializer;
use serde::de::{MapAccess, Visitor};
use serde::{Deserialize, Deserializer};

/// `false`, `true`, or a table of what is allowed beyond the defaults.
#[derive(Clone, Debug, PartialEq)]
pub enum Sandbox {
    Off,
    On(Allowances),
}

/// What is allowed beyond the defaults. A path may start with `~`.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Allowances {
    /// Hosts, with or without a port and with `*` as a wildcard, and the paths of sockets.
    pub reach: Vec<String>,
    /// More hosts to download from, and not to upload to.
    pub registries: Vec<String>,
    /// Files with secrets to show as they are, such as a project's `.env`.
    pub read: Vec<String>,
    /// More files and folders to change.
    pub write: Vec<String>,
    /// Variables to pass on although they look secret, with `*` as a wildcard.
    pub variables: Vec<String>,
    /// The commands of an agent's other hooks that never change a shell command, as its settings spell them.
    pub hooks_that_do_not_rewrite: Vec<String>,
}

impl Sandbox {
    /// None where confinement is off.
    pub fn allowances(&self) -> Option<&Allowances> {
        match self {
            Self::Off => None,
            Self::On(allowances) => Some(allowances),
        }
    }
}

impl Default for Sandbox {
    fn default() -> Self {
        Self::On(Allowances::default())
    }
}

/// By hand, so that a mistake in the table is named.
impl<'de> Deserialize<'de> for Sandbox {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct SwitchOrTable;

        impl<'de> Visitor<'de> for SwitchOrTable {
            type Value = Sandbox;

            fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
                formatter.write_str("true, false or a table")
            }

            fn visit_bool<E>(self, is_on: bool) -> Result<Sandbox, E> {
                Ok(if is_on { Sandbox::default() } else { Sandbox::Off })
            }

            fn visit_map<A: MapAccess<'de>>(self, table: A) -> Result<Sandbox, A::Error> {
                Allowances::deserialize(MapAccessDeserializer::new(table)).map(Sandbox::On)
            }
        }

        deserializer.deserialize_any(SwitchOrTable)
    }
}

impl JsonSchema for Sandbox {
    fn schema_name() -> Cow<'static, str> {
        "Sandbox".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        json_schema!({ "anyOf": [{ "type": "boolean" }, generator.subschema_for::<Allowances>()] })
    }
}
