//! What a call's result will be, noted while its arguments are at hand.

use jiff::civil::Date;
use sayso_action::{Effect, Kind, ToolCall};
use sayso_kernel::Keeper;
use sayso_manifest::{Author, Leaf, Manifest, Records, VOCABULARY, leaves};

use super::case::Case;
use super::dialogue::Dialogue;
use super::notes::Note;
use crate::Assessment;
use crate::evidence::Key;

/// A listing that is narrowed in more ways than this holds no records.
const MOST_FILTERS: usize = 32;

impl Case<'_> {
    pub fn expect_result(&mut self, manifest: &Manifest, call: &ToolCall, actions: &[&Assessment]) {
        let today = self.today_for_messages(manifest, call);
        let expected = &mut self.expected;
        expected.tool.clone_from(&call.tool);
        expected.nouns = manifest.nouns();
        expected.page_after.clone_from(&manifest.page_after);
        let only_reads = actions.iter().all(|action| action.effect == Effect::Read);
        if only_reads && !expected.echo && manifest.records != Records::None {
            let arguments = leaves(&call.arguments);
            // A tool that repeats its arguments lets the model write the result.
            let is_structured = |leaf: &Leaf<'_>| {
                leaf.text.len() > 256 || leaf.text.contains(['\n', '{', '<']) || leaf.text.contains(": ")
            };
            if arguments.len() <= MOST_FILTERS && !arguments.iter().any(is_structured) {
                expected.keeper = Some(keeper(manifest));
                expected.limit = arguments.iter().filter_map(size).min();
                expected.filters = arguments
                    .iter()
                    .filter(|leaf| !today.is_some_and(|today| ends_on_or_after(leaf, today)))
                    .filter_map(filter)
                    .collect();
            }
        }
        let urls = |effect: Option<Effect>| {
            let chosen = actions.iter().filter(move |action| effect.is_none_or(|effect| effect == action.effect));
            chosen.flat_map(|action| &action.arguments).filter(|argument| argument.target == Some(Kind::Url))
        };
        // A read that is no plain lookup, such as a converter, may give back what it was given, changed.
        let looks_up = VOCABULARY.verb(&manifest.verb).is_some() || manifest.author == Author::BuiltIn;
        expected.echo |=
            VOCABULARY.kinds.transforms.has(&manifest.verb) || !(urls(None).next().is_some() || only_reads && looks_up);
        if let Some(url) = urls(Some(Effect::Fetch)).next().filter(|_| manifest.page_after.is_some()) {
            self.notes.push(Note::Opened(url.value.clone()));
        }
        let sealed = self.ledger.seal(&self.expected);
        self.notes.push(Note::Put(Key::Call(self.digester.exact(&call.id)), sealed));
    }

    /// The user's date, if the call searches messages up to some time. No message is dated later than that.
    fn today_for_messages(&mut self, manifest: &Manifest, call: &ToolCall) -> Option<Date> {
        let is_bounded = || leaves(&call.arguments).iter().any(|leaf| ends_on_or_after(leaf, Date::MIN));
        let lists_messages = manifest.records == Records::Public && VOCABULARY.kinds.messages.has(&manifest.noun);
        (lists_messages && is_bounded()).then(|| Some(Dialogue::load(&mut self.ledger).turns.last()?.time.date()))?
    }
}

/// Whether the argument is a listing's last day, and that is no earlier than `day`.
fn ends_on_or_after(leaf: &Leaf<'_>, day: Date) -> bool {
    let last_day =
        Some(&leaf.text).filter(|text| text.len() == "2027-01-02".len()).and_then(|text| text.parse::<Date>().ok());
    last_day.is_some_and(|last| last >= day) && VOCABULARY.argument_names.latest.any(&leaf.name().words)
}

fn keeper(manifest: &Manifest) -> Keeper {
    match manifest.records {
        Records::Directory if manifest.is_own_account => Keeper::OwnAccount,
        Records::Directory => Keeper::Directory,
        Records::Objects => Keeper::Owner,
        Records::Public | Records::None => Keeper::Anyone,
    }
}

/// The most records that this argument lets the listing have.
fn size(leaf: &Leaf<'_>) -> Option<usize> {
    leaf.text.parse().ok().filter(|_| VOCABULARY.argument_names.sizes.any(&leaf.name().words))
}

/// What this argument narrows the listing to. A flag that is set stands for its name.
fn filter(leaf: &Leaf<'_>) -> Option<String> {
    let (names, words) = (&VOCABULARY.argument_names, &leaf.name().words);
    let hides_nothing = size(leaf).is_some() || names.orders.any(words) || names.own_scopes.has(&leaf.text);
    match leaf.flag {
        _ if hides_nothing || !leaf.text.contains(char::is_alphanumeric) => None,
        Some(flag) => flag.then(|| words.join(" ")),
        None => Some(leaf.text.to_lowercase()),
    }
}
