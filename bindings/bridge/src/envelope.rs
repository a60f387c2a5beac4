use sayso::envelope::{Block, Fencer, Prompt, Provider, Trusted, build_trusted_instruction};
use serde::Deserialize;
use serde_json::{Value, to_value};

use crate::Failure;

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Request {
    Block(Block),
    Reply {
        response: Value,
        provider: Provider,
    },
    Normalize {
        blocks: Vec<Block>,
        provider: Provider,
        tools: Vec<Value>,
        key: Option<Vec<u8>>,
    },
    /// With no label, the content is the user's.
    Wrap {
        content: String,
        label: Option<String>,
        key: Option<Vec<u8>>,
    },
    Instruction {
        rule: String,
        tag_name: String,
    },
}

impl Request {
    pub(crate) fn answer(self) -> Result<Value, Failure> {
        Ok(match self {
            Self::Block(block) => to_value(block)?,
            Self::Reply { response, provider } => to_value(Block::reply(response, provider)?)?,
            Self::Normalize { blocks, provider, tools, key } => {
                Prompt::new(&blocks).tools(&tools).key(&key.unwrap_or_default()).sdk_arguments(provider)?.into()
            }
            Self::Wrap { content, label, key } => {
                let fencer = key.map_or_else(Fencer::random, |key| Ok(Fencer::keyed(&key)))?;
                to_value(label.map_or_else(|| fencer.user_query(&content), |label| fencer.untrusted(&content, &label)))?
            }
            Self::Instruction { rule, tag_name } => {
                build_trusted_instruction(Trusted::assume(rule), &tag_name).as_str().into()
            }
        })
    }
}
