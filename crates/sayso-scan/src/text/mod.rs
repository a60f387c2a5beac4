//! The normaliser. It reads raw text as words and the gaps between them, undoing escapes and disguises as it goes.
//! Words keep their raw offsets, so no normalised copy is made and nothing has to be mapped back.

mod alphabet;
mod decode;
mod gap;
mod normal;
mod plain;
mod quick;

pub use alphabet::{Kind, Spelling};
pub use decode::{Characters, kind_of};
pub use gap::Gap;
pub use normal::Normal;
pub use plain::{Concealment, Word, Words};
