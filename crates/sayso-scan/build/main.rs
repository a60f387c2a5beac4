//! Compiles the rules and the table of characters, so that a new process has nothing to prepare.

#[expect(dead_code, reason = "shared with the library, which uses the rest")]
#[path = "../src/text/alphabet.rs"]
mod alphabet;
#[path = "../src/phrase/compile.rs"]
mod compile;
#[path = "../src/phrase/filter.rs"]
mod filter;
mod rules;
#[path = "../src/phrase/syntax.rs"]
mod syntax;
#[expect(dead_code, reason = "shared with the library, which uses the rest")]
#[path = "../src/phrase/table.rs"]
mod table;
mod unicode;

use std::error::Error;
use std::path::{Path, PathBuf};
use std::{env, fs};

use alphabet::{Kind, Spelling};
use table::Filter;

#[expect(clippy::print_stdout, reason = "a build script speaks to Cargo on standard output")]
fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=rules");
    let out = PathBuf::from(env::var("OUT_DIR")?);
    fs::write(out.join("alphabet.rs"), unicode::table())?;

    let (rules, table) = rules::compile(Path::new("rules"), keys)?;
    let filter = |Filter { slots, masks, turns, phrases, buckets }: &Filter| {
        format!(
            "Filter {{ slots: Borrowed(&{slots:?}), masks: Borrowed(&{masks:?}), turns: Borrowed(&{turns:?}), \
             phrases: Borrowed(&{phrases:?}), buckets: Borrowed(&{buckets:?}) }}"
        )
    };
    let source = format!(
        "pub static RULES: &[Rule] = {{ use Nature::*; &[{}] }};\n\
         pub static TABLE: Table = {{ use crate::phrase::{{Check::*, Step::*, *}}; use std::borrow::Cow::Borrowed;\n\
         Table {{ leads: {}, supports: {}, steps: Borrowed(&{:?}), marks: Borrowed(&{:?}), edges: Borrowed(&{:?}), \
         hints: Borrowed(&{:?}), vocabulary: {}, beginnings: {} }} }};\n",
        rules.iter().map(rules::Rule::source).collect::<String>(),
        filter(&table.leads),
        filter(&table.supports),
        table.steps,
        table.marks,
        table.edges,
        table.hints,
        table.vocabulary,
        table.beginnings,
    );
    Ok(fs::write(out.join("rules.rs"), source)?)
}

/// The keys of the words of a rule, which has no escapes to decode.
fn keys(text: &str) -> Vec<u32> {
    let (mut keys, mut spelling) = (Vec::new(), Spelling::default());
    for character in text.chars().chain([' ']) {
        match unicode::kind_of(character) {
            Kind::Invisible => {}
            Kind::Letters(letters) => spelling.push(letters),
            kind => {
                keys.extend(Some(std::mem::take(&mut spelling)).filter(|word| !word.is_empty()).map(|word| word.key()));
                keys.extend((kind == Kind::Ideograph).then(|| Spelling::key_of_ideograph(character)));
            }
        }
    }
    keys
}
