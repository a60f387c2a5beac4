//! Compiles phrases into a [`Table`]: at build time for the built-in rules, at start-up for the user's.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::filter::{self, Opening};
use super::syntax::{self, Lists, Part};
use super::table::{Check, Edge, Filter, LEAD, Marks, Phrase, Step, Table};

const TOO_MANY: &str = "there are too many phrases";

pub struct Compiler {
    lists: Lists,
    /// The keys of a text's words.
    keys: fn(&str) -> Vec<u32>,
    /// The edges that leave each node. Tries share equal nodes; node 0 has no edges.
    nodes: Vec<Vec<(u32, u16)>>,
    known_nodes: HashMap<Vec<(u32, u16)>, u16>,
    steps: Vec<Step>,
    marks: Vec<Marks>,
    phrases: Vec<Phrase>,
}

impl Compiler {
    pub fn new(lists: Lists, keys: fn(&str) -> Vec<u32>) -> Self {
        let (nodes, known_nodes) = (vec![Vec::new()], HashMap::from([(Vec::new(), 0)]));
        Self { lists, keys, nodes, known_nodes, steps: Vec::new(), marks: Vec::new(), phrases: Vec::new() }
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
        self.phrases.push(Phrase { first_step, rule, weight, check });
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
        let vocabulary = self.nodes.len() as u16;
        self.nodes.push(words.into_iter().collect());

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
        let (leads, supports) = self.phrases.iter().partition(|phrase| phrase.weight >= LEAD);
        let (leads, supports) = (self.filter(leads), self.filter(supports));
        Table { leads, supports, steps: self.steps.into(), marks: self.marks.into(), edges: edges.into(), vocabulary }
    }

    fn filter(&self, phrases: Vec<Phrase>) -> Filter {
        filter::build(phrases.into_iter().map(|phrase| (self.opening(phrase), phrase)).collect())
    }

    fn opening(&self, phrase: Phrase) -> Opening {
        let mut opening = [(); 3].map(|()| Some(BTreeSet::new()));
        // The places at which the next step can start. Only the first three matter.
        let mut places = BTreeSet::from([0]);
        for &step in self.steps.iter().skip(phrase.first_step.into()) {
            let mut next = BTreeSet::new();
            for place in places {
                let mut allow_any = |count| opening.iter_mut().skip(place).take(count).for_each(|words| *words = None);
                match step {
                    Step::Choice(node) | Step::Optional(node) => {
                        next.extend(matches!(step, Step::Optional(_)).then_some(place));
                        self.allow(node, place, &mut opening, &mut next);
                    }
                    Step::AnyWord => {
                        allow_any(1);
                        next.insert(place + 1);
                    }
                    Step::Skip(most) | Step::SkipAnything(most) => {
                        allow_any(most.into());
                        next.extend(place..=place + usize::from(most));
                    }
                    Step::Accept => allow_any(3),
                    _ => next.extend([place]),
                }
            }
            places = next.range(..3).copied().collect();
        }
        opening
    }

    fn allow(&self, node: u16, place: usize, opening: &mut Opening, next: &mut BTreeSet<usize>) {
        next.extend((node & Edge::ENDS != 0).then_some(place));
        for &(key, to) in self.nodes.get(usize::from(node & !Edge::ENDS)).into_iter().flatten() {
            let Some(words) = opening.get_mut(place) else { return };
            words.iter_mut().for_each(|words| words.extend([key]));
            self.allow(to, place + 1, opening, next);
        }
    }
}

fn narrow(index: usize) -> Result<u16, String> {
    u16::try_from(index).ok().filter(|&index| index < Edge::ENDS - 1).ok_or_else(|| TOO_MANY.into())
}
