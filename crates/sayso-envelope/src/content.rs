//! What a block holds, and the types that decide which constructor may take it.

use base64::Engine;
use serde::{Deserialize, Serialize};

/// An image, carried through unchanged.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum Image {
    /// The image itself.
    Inline {
        /// Such as `image/png`.
        media_type: String,
        /// The bytes, in base64.
        data: String,
    },
    /// An address that the provider fetches.
    Url(String),
}

impl Image {
    /// An image from its bytes.
    pub fn from_bytes(bytes: &[u8], media_type: impl Into<String>) -> Self {
        Self::Inline { media_type: media_type.into(), data: base64::engine::general_purpose::STANDARD.encode(bytes) }
    }

    pub(crate) fn to_url(&self) -> String {
        match self {
            Self::Inline { media_type, data } => format!("data:{media_type};base64,{data}"),
            Self::Url(url) => url.clone(),
        }
    }
}

/// One piece of a block's content.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Part {
    /// Text.
    Text(String),
    /// An image.
    Image(Image),
}

/// What a block holds. It has no `Display` and converts to nothing, so it cannot slip into another block.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Content(pub(crate) Vec<Part>);

impl Content {
    /// The pieces, in order.
    pub fn parts(&self) -> &[Part] {
        &self.0
    }

    /// The text without its label, to show or to log.
    pub fn unlabelled_text(&self) -> String {
        self.texts().collect::<Vec<_>>().join("\n")
    }

    pub(crate) fn texts(&self) -> impl Iterator<Item = &str> {
        self.0.iter().filter_map(|part| match part {
            Part::Text(text) => Some(text.as_str()),
            Part::Image(_) => None,
        })
    }
}

/// Text and images as they arrive, before a block labels them.
#[derive(Clone, Debug)]
pub struct Input(pub(crate) Vec<Part>);

impl From<String> for Input {
    fn from(text: String) -> Self {
        Self(vec![Part::Text(text)])
    }
}

impl From<&str> for Input {
    fn from(text: &str) -> Self {
        text.to_owned().into()
    }
}

impl From<Image> for Input {
    fn from(image: Image) -> Self {
        Self(vec![Part::Image(image)])
    }
}

impl From<Vec<Part>> for Input {
    fn from(parts: Vec<Part>) -> Self {
        Self(parts)
    }
}

/// Text that the application's author wrote. A literal is one by itself; other text needs [`Trusted::assume`].
#[derive(Clone, Debug)]
pub struct Trusted(pub(crate) String);

impl Trusted {
    /// Vouches for text made at run time, such as a prompt read from the application's own files.
    pub fn assume(text: impl Into<String>) -> Self {
        Self(text.into())
    }

    /// The text.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl From<&'static str> for Trusted {
    fn from(text: &'static str) -> Self {
        Self::assume(text)
    }
}
