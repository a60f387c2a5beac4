//! A mistake in a file that the user wrote.

use std::ops::Range;

use miette::{NamedSource, SourceSpan};

/// Names the file, the line and what to do.
#[derive(Debug, thiserror::Error, miette::Diagnostic)]
#[error("{place}: {message}")]
pub struct ConfigError {
    place: String,
    message: String,
    #[source_code]
    text: Option<std::sync::Arc<NamedSource<String>>>,
    #[label("here")]
    span: Option<SourceSpan>,
}

impl ConfigError {
    /// A mistake at `span` of the file `name`, whose content is `text`.
    pub fn at(name: &str, text: &str, span: Option<Range<usize>>, message: impl Into<String>) -> Self {
        let line = span.as_ref().map(|span| 1 + text.bytes().take(span.start).filter(|byte| *byte == b'\n').count());
        Self {
            place: line.map_or_else(|| name.to_owned(), |line| format!("{name}:{line}")),
            message: message.into(),
            text: Some(NamedSource::new(name, text.to_owned()).into()),
            span: span.map(Into::into),
        }
    }
}
