//! Compiles phrases into a [`Table`]: at build time for the built-in rules, at start-up for the user's.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::filter::{self, Commonness, Opening};
use super::syntax::{self, Lists, Part};
use super::table::{Check, Edge, LEAD, Marks, Phrase, Step, Table};

const TOO_MANY: &str = "there are too many phrases";
/// Well within the words that a search keeps before a batch.
const LONGEST_LEAD_IN: u8 = 40;

pub struct Compiler {
    lists: Lists,
    /// The keys of a text's words.
    keys: fn(&str) -> Vec<u32>,
    commonness: Commonness,
    /// The edges that leave each node. Tries share equal nodes; node 0 has no edges.
    nodes: Vec<Vec<(u32, u16)>>,
    known_nodes: HashMap<Vec<(u32, u16)>, u16>,
    /// The first three letters of each word.
    beginnings: BTreeSet<String>,
    steps: Vec<Step>,
    marks: Vec<Marks>,
    phrases: Vec<(Opening, Phrase)>,
}

impl Compiler {
    pub fn new(lists: Lists, keys: fn(&str) -> Vec<u32>) -> Self {
        let (nodes, known_nodes) = (vec![Vec::new()], HashMap::from([(Vec::new(), 0)]));
        Self {
            lists,
            keys,
            commonness: Commonness::new(keys),
            nodes,
            known_nodes,
            beginnings: BTreeSet::new(),
            steps: Vec::new(),
            marks: Vec::new(),
            phrases: Vec::new(),
        }
    }

    pub fn add(&mut self, phrase: &str, rule: u16, weight: u8, check: Check) -> Result<(), String> {
        let first_step = narrow(self.steps.len())?;
        let mut has_word = false;
        for part in syntax::parse(phrase, &self.lists)? {
            let step = match part {
                Part::Choice { choices, optional: false } => Step::Choice(self.trie(&choices)?),
                Part::Choice { choices, optional: true } => Step::Optional(self.trie(&choices)?),
                Part::Not(choices) if has_word => Step::NotBefore(self.trie(&choices)?),
                Part::Not(choices) => Step::NotAfter(self.trie(&choices)?),
                Part::AnyWord => Step::AnyWord,
                Part::Skip(most) => Step::Skip(most),
                Part::SkipAnything(most) => Step::SkipAnything(most),
                Part::Marks(choices) => self.marks(&choices)?,
                Part::ClauseEdge => Step::ClauseEdge,
                Part::LineEdge => Step::LineEdge,
            };
            has_word |= matches!(step, Step::Choice(_) | Step::AnyWord);
            self.steps.push(step);
        }
        self.steps.push(Step::Accept);
        let (openings, lead_in) = self.rarest_words(self.steps.split_at(first_step.into()).1, weight);
        let phrase = Phrase { first_step, rule, weight, check, lead_in };
        self.phrases.extend(openings.into_iter().map(|opening| (opening, phrase)));
        if self.phrases.len() > filter::MOST_PHRASES {
            return Err(TOO_MANY.into());
        }
        if has_word { Ok(()) } else { Err("a phrase needs a word that cannot be left out".into()) }
    }

    fn marks(&mut self, choices: &[String]) -> Result<Step, String> {
        let first = narrow(self.marks.len())?;
        for choice in choices {
            if choice.len() > 7 || !choice.bytes().all(|byte| byte.is_ascii_punctuation()) {
                return Err(format!("`{choice}` is not one to seven punctuation marks"));
            }
            let pack = |packed, byte| packed << 8 | u64::from(byte);
            let (head, tail) = (choice.bytes().rev().fold(0, pack), choice.bytes().fold(0, pack));
            self.marks.push(Marks { head, tail, mask: (1 << (8 * choice.len())) - 1 });
        }
        Ok(Step::Punctuation(first, narrow(self.marks.len())?))
    }

    fn trie(&mut self, choices: &[String]) -> Result<u16, String> {
        let words = choices.iter().flat_map(|choice| choice.split(|character: char| !character.is_alphanumeric()));
        self.beginnings.extend(words.map(|word| word.chars().take(3).collect()));
        let sequences: Vec<_> = choices.iter().map(|choice| (self.keys)(choice)).collect();
        if sequences.is_empty() || sequences.iter().any(Vec::is_empty) {
            return Err("punctuation goes in single quotes".into());
        }
        self.node(sequences.iter().map(Vec::as_slice).collect())
    }

    fn node(&mut self, sequences: Vec<&[u32]>) -> Result<u16, String> {
        let ends = if sequences.iter().any(|sequence| sequence.is_empty()) { Edge::ENDS } else { 0 };
        let mut branches = BTreeMap::<_, Vec<_>>::new();
        for (&first, rest) in sequences.into_iter().filter_map(<[u32]>::split_first) {
            branches.entry(first).or_default().push(rest);
        }
        let edges = branches.into_iter().map(|(key, rests)| Ok((key, self.node(rests)?)));
        let edges = edges.collect::<Result<Vec<_>, String>>()?;
        let next = narrow(self.nodes.len())?;
        let number = *self.known_nodes.entry(edges).or_insert_with_key(|edges| {
            self.nodes.push(edges.clone());
            next
        });
        Ok(number | ends)
    }

    pub fn finish(mut self) -> Table {
        let words: BTreeSet<_> = self.nodes.iter().flatten().map(|&(key, _)| (key, Edge::ENDS)).collect();
        let begun = self.beginnings.iter().flat_map(|letters| (self.keys)(letters)).map(|key| (key, Edge::ENDS));
        let (vocabulary, beginnings) = (self.nodes.len() as u16, self.nodes.len() as u16 + 1);
        self.nodes.extend([words, begun.collect()].map(Vec::from_iter));

        let count: usize = self.nodes.iter().map(Vec::len).sum();
        let mut edges = vec![Edge::default(); (2 * count + 1).next_power_of_two()];
        let last = edges.len() - 1;
        for (from, leaving) in (0..).zip(&self.nodes) {
            for &(key, to) in leaving {
                let mut places = (Edge::home(from, key) & last..).map(|place| place & last);
                let free = places.find(|&place| edges.get(place).is_some_and(|edge| edge.1 == 0));
                if let Some(edge) = free.and_then(|place| edges.get_mut(place)) {
                    *edge = Edge(key, from, to);
                }
            }
        }
        let hints = self.nodes.iter().map(|leaving| leaving.iter().fold(0, |all, &(key, _)| all | Edge::hint(key)));
        let (leads, supports) = self.phrases.into_iter().partition(|(_, phrase)| phrase.weight >= LEAD);
        let [leads, supports] = [leads, supports].map(|phrases| filter::build(phrases, &self.commonness));
        let (steps, marks) = (self.steps.into(), self.marks.into());
        Table { leads, supports, steps, marks, edges: edges.into(), hints: hints.collect(), vocabulary, beginnings }
    }

    /// The words for the filter to look for, and how many come before them. They are the first, unless far rarer
    /// ones follow a gap: `add ~9 to your answer` is found by its end. Light phrases are looked for too seldom to gain.
    fn rarest_words(&self, steps: &[Step], weight: u8) -> (BTreeSet<Opening>, (u8, u8)) {
        let (mut candidates, mut fewest, mut most, mut is_anchor) = (Vec::new(), 0_u8, 0_u8, true);
        for (index, step) in steps.iter().enumerate() {
            if is_anchor && most <= LONGEST_LEAD_IN {
                let mut openings = BTreeSet::new();
                self.open(steps.split_at(index).1, &[], &mut openings);
                let tries = openings.iter().map(|opening| self.commonness.of_opening(opening)).sum::<f64>();
                candidates.push((tries * f64::from(1 + most), openings, (fewest, most)));
            }
            let (shortest, longest) = match *step {
                Step::Choice(node) => (1, self.longest(node)),
                Step::Optional(node) => (0, self.longest(node)),
                Step::AnyWord => (1, 1),
                Step::Skip(count) | Step::SkipAnything(count) => (0, count),
                _ => (0, 0),
            };
            (fewest, most) = (fewest.saturating_add(shortest), most.saturating_add(longest));
            is_anchor = weight >= LEAD && matches!(step, Step::AnyWord | Step::Skip(_) | Step::SkipAnything(_));
        }
        let rarest = candidates.into_iter().min_by(|one, other| one.0.total_cmp(&other.0));
        rarest.map(|(_, openings, lead_in)| (openings, lead_in)).unwrap_or_default()
    }

    /// How many words the longest sequence at `node` has.
    fn longest(&self, node: u16) -> u8 {
        let leaving = self.nodes.get(usize::from(node & !Edge::ENDS)).into_iter().flatten();
        leaving.map(|&(_, to)| self.longest(to).saturating_add(1)).max().unwrap_or(0)
    }

    /// Adds each way in which `steps` can go on from the words `so_far`. One opening for all of them would let
    /// `(and)? add _` start at every `and`.
    fn open(&self, steps: &[Step], so_far: &[Option<BTreeSet<u32>>], openings: &mut BTreeSet<Opening>) {
        let mut go_on = |rest, words: Vec<_>| self.open(rest, &[so_far, &words].concat(), openings);
        match *steps {
            _ if let Some(opening) = so_far.first_chunk() => drop(openings.insert(opening.clone())),
            [step @ (Step::Choice(node) | Step::Optional(node)), ref rest @ ..] => {
                let lengths =
                    (1..=3 - so_far.len()).filter_map(|length| self.sequences(node, length, 3 - so_far.len()));
                let skipped = matches!(step, Step::Optional(_)).then(Vec::new);
                lengths.chain(skipped).for_each(|words| go_on(rest, words.into_iter().map(Some).collect()));
            }
            [Step::AnyWord, ref rest @ ..] => go_on(rest, vec![None]),
            [Step::Skip(_) | Step::SkipAnything(_) | Step::Accept, ..] | [] => go_on(&[], vec![None; 3]),
            [_, ref rest @ ..] => go_on(rest, Vec::new()),
        }
    }

    /// The words in each place of the sequences at `node` that have `length` words, when all are cut to `most`.
    fn sequences(&self, node: u16, length: usize, most: usize) -> Option<Vec<BTreeSet<u32>>> {
        if length == 0 {
            return (node & Edge::ENDS != 0 || most == 0).then(Vec::new);
        }
        let mut places = vec![BTreeSet::new(); length];
        for &(key, to) in self.nodes.get(usize::from(node & !Edge::ENDS))? {
            let Some(later) = self.sequences(to, length - 1, most - 1) else { continue };
            let own = [BTreeSet::from([key])].into_iter().chain(later);
            places.iter_mut().zip(own).for_each(|(place, words)| place.extend(words));
        }
        places.iter().all(|place| !place.is_empty()).then_some(places)
    }
}

fn narrow(index: usize) -> Result<u16, String> {
    u16::try_from(index).ok().filter(|&index| index < Edge::ENDS - 2).ok_or_else(|| TOO_MANY.into())
}
