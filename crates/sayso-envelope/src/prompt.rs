use serde_json::Value;

use crate::provider::Body;
use crate::turns::arrange;
use crate::{Block, Error, Fencer, Provider};

/// The fields of a request body that carry `blocks`; add the model's name and settings. See [`Prompt`] for options.
pub fn normalize(blocks: &[Block], provider: Provider) -> Result<Body, Error> {
    Prompt::new(blocks).body(provider)
}

/// Blocks and tools on their way to a provider.
///
/// The same blocks always give the same bytes, and adding blocks leaves the bytes of the earlier ones alone.
#[derive(Clone, Copy)]
pub struct Prompt<'a> {
    blocks: &'a [Block],
    tools: &'a [Value],
    key: &'a [u8],
}

impl<'a> Prompt<'a> {
    /// A prompt with no tools.
    pub fn new(blocks: &'a [Block]) -> Self {
        Self { blocks, tools: &[], key: &[] }
    }

    /// Offers `tools`. MCP definitions are translated; others are taken to be in the provider's form already.
    pub fn tools(self, tools: &'a [Value]) -> Self {
        Self { tools, ..self }
    }

    /// Mixes a secret into the fences' suffixes, so that even one who knows the whole history cannot work them out.
    pub fn key(self, key: &'a [u8]) -> Self {
        Self { key, ..self }
    }

    /// The fields of the HTTP request's body.
    pub fn body(&self, provider: Provider) -> Result<Body, Error> {
        let format = provider.format();
        let mut body = format.write(arrange(self.blocks, provider, Fencer::keyed(self.key))?)?;
        if !self.tools.is_empty() {
            body.insert("tools".into(), format.write_tools(self.tools));
        }
        Ok(body)
    }

    /// The same, as the provider's official Python and JavaScript SDKs take it.
    pub fn sdk_arguments(&self, provider: Provider) -> Result<Body, Error> {
        Ok(provider.format().sdk_arguments(self.body(provider)?))
    }
}
