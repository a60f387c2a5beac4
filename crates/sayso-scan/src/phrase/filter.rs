//! Builds the [`Filter`] that says from three words which phrases are worth trying.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::table::{BUCKETS, Filter, Phrase, SLOTS};

/// The words that a phrase allows in each of its first three places. `None` allows any.
pub type Opening = [Option<BTreeSet<u32>>; 3];

/// A bucket holds up to twice its share, and tells no more than [`BUCKETS`] phrases apart.
pub const MOST_PHRASES: usize = BUCKETS * BUCKETS / 2;
/// What looking into a bucket costs, in phrases passed over.
const VISIT: f64 = 16.0;

/// Common words of prose and code, roughly in order, so that the filter can keep them apart.
const COMMONEST: &str = "the to a of and in is for that you it if with as be this on or are self can by not from an will i \
    s your use we at all return when have name which has model data but set no more any one should new user def only \
    also was they value do class import so type see using there each file text other these add its get then t true \
    request function default may code must what like my please now here first before after list message";

/// A guess at what share of a text's words each word makes up.
pub struct Commonness(HashMap<u32, f64>);

impl Commonness {
    pub fn new(keys: fn(&str) -> Vec<u32>) -> Self {
        // Zipf's law.
        Self(keys(COMMONEST).into_iter().zip(2..).map(|(key, rank)| (key, 0.08 / f64::from(rank))).collect())
    }

    /// The words of a very long list are mostly misspellings.
    fn of<'a>(&'a self, words: &'a BTreeSet<u32>) -> impl Iterator<Item = (u32, f64)> + use<'a> {
        let other = (0.005 / words.len() as f64).min(0.0002);
        words.iter().map(move |key| (*key, self.0.get(key).copied().unwrap_or(other)))
    }

    /// Words that go together in a phrase do so in texts too, so the later ones count for less than the first.
    pub fn of_opening(&self, opening: &Opening) -> f64 {
        let share =
            |words: &Option<_>| words.as_ref().map_or(1.0, |words| self.of(words).map(|(_, share)| share).sum());
        let [first, second, third] = opening.each_ref().map(share);
        first * f64::sqrt(second * third)
    }
}

pub fn build(phrases: Vec<(Opening, Phrase)>, commonness: &Commonness) -> Filter {
    let mut buckets = Buckets::new(phrases.len(), commonness);
    let mut by_cost: Vec<_> =
        phrases.iter().map(|member| (buckets.costs(&member.0).next().unwrap_or(0.0), member)).collect();
    by_cost.sort_by(|(one, _), (other, _)| other.total_cmp(one));
    let mut placed: Vec<_> = by_cost.iter().map(|(_, member)| (buckets.add(&member.0), *member)).collect();
    placed.sort_by_key(|(bucket, _)| *bucket);

    let mut turns = [(); 3].map(|()| Position::new());
    for (index, (_, (opening, _))) in placed.iter().enumerate() {
        turns.iter_mut().zip(opening).for_each(|(place, words)| place.allow(words.as_ref(), index % BUCKETS));
    }
    let masks_of = |slot| [&buckets.places, &turns].map(|places| places.each_ref().map(|place| place.allowed(slot)));
    let (mut classes, mut known) = (vec![masks_of(SLOTS)], HashMap::from([(masks_of(SLOTS), 0)]));
    let class = |slot: usize| {
        *known.entry(masks_of(slot)).or_insert_with_key(|masks| {
            classes.push(*masks);
            (classes.len() - 1) as u16
        })
    };
    Filter {
        slots: (0..SLOTS).map(class).collect(),
        masks: classes.iter().map(|[masks, _]| *masks).collect(),
        turns: classes.iter().map(|[_, turns]| *turns).collect(),
        buckets: (0..=BUCKETS).map(|bucket| placed.partition_point(|(own, _)| *own < bucket) as u16).collect(),
        phrases: placed.into_iter().map(|(_, (_, phrase))| *phrase).collect(),
    }
}

/// Phrases that share a bucket let through every mixture of their words, so each goes where it adds least.
struct Buckets<'a> {
    commonness: &'a Commonness,
    places: [Position; 3],
    sizes: [f64; BUCKETS],
    /// A bucket of many rare phrases would cost little on most texts, and too much on one that repeats any of them.
    largest: f64,
}

/// What the buckets allow in one of the three places.
struct Position {
    any: u128,
    slots: BTreeMap<usize, u128>,
    /// For each bucket, the share of all words that it allows.
    shares: [f64; BUCKETS],
}

impl Position {
    fn new() -> Self {
        Self { any: 0, slots: BTreeMap::new(), shares: [0.0; BUCKETS] }
    }

    fn allow(&mut self, words: Option<&BTreeSet<u32>>, bit: usize) {
        match words {
            Some(keys) => keys.iter().for_each(|&key| *self.slots.entry(key as usize % SLOTS).or_default() |= 1 << bit),
            None => self.any |= 1 << bit,
        }
    }

    fn allowed(&self, slot: usize) -> u128 {
        self.any | self.slots.get(&slot).unwrap_or(&0)
    }
}

impl<'a> Buckets<'a> {
    fn new(phrases: usize, commonness: &'a Commonness) -> Self {
        Self {
            commonness,
            places: [(); 3].map(|()| Position::new()),
            sizes: [0.0; BUCKETS],
            largest: (2 * phrases.div_ceil(BUCKETS)) as f64,
        }
    }

    /// Each bucket's share of `place`, if it also allowed `words`.
    fn widened(&self, place: &Position, words: Option<&BTreeSet<u32>>) -> [f64; BUCKETS] {
        let Some(words) = words else { return [1.0; BUCKETS] };
        let (mut shares, mut alike) = (place.shares, BTreeMap::<u128, f64>::new());
        for (key, share) in self.commonness.of(words) {
            *alike.entry(place.allowed(key as usize % SLOTS)).or_default() += share;
        }
        for (allowed, commonness) in alike {
            for (bucket, share) in shares.iter_mut().enumerate() {
                *share += if allowed >> bucket & 1 == 0 { commonness } else { 0.0 };
            }
        }
        shares
    }

    /// How much more work there would be at each word, for each bucket that `opening` might join.
    fn costs(&self, opening: &Opening) -> impl Iterator<Item = f64> {
        let (mut before, mut after) = (self.sizes.map(|size| size + VISIT), self.sizes.map(|size| size + VISIT + 1.0));
        for (place, words) in self.places.iter().zip(opening) {
            before.iter_mut().zip(place.shares).for_each(|(cost, share)| *cost *= share);
            after.iter_mut().zip(self.widened(place, words.as_ref())).for_each(|(cost, share)| *cost *= share);
        }
        after.into_iter().zip(before).map(|(after, before)| after - before)
    }

    fn add(&mut self, opening: &Opening) -> usize {
        let has_room = |(bucket, _): &(usize, f64)| self.sizes.get(*bucket).is_some_and(|&size| size < self.largest);
        let cheapest =
            self.costs(opening).enumerate().filter(has_room).min_by(|(_, one), (_, other)| one.total_cmp(other));
        let bucket = cheapest.map_or(0, |(bucket, _)| bucket);
        let widened: Vec<_> =
            self.places.iter().zip(opening).map(|(place, words)| self.widened(place, words.as_ref())).collect();
        for ((place, words), widened) in self.places.iter_mut().zip(opening).zip(widened) {
            if let (Some(share), Some(wider)) = (place.shares.get_mut(bucket), widened.get(bucket)) {
                *share = *wider;
            }
            place.allow(words.as_ref(), bucket);
        }
        if let Some(size) = self.sizes.get_mut(bucket) {
            *size += 1.0;
        }
        bucket
    }
}
