//! Builds the [`Filter`] that says from three words which phrases are worth trying.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::table::{BUCKETS, Filter, Phrase, SLOTS};

/// The words that a phrase allows in each of its first three places. `None` allows any.
pub type Opening = [Option<BTreeSet<u32>>; 3];

pub fn build(phrases: Vec<(Opening, Phrase)>) -> Filter {
    let mut buckets = Buckets::new(&phrases);
    let mut by_cost: Vec<_> =
        phrases.iter().map(|member| (buckets.costs(&member.0).next().unwrap_or(0.0), member)).collect();
    by_cost.sort_by(|(one, _), (other, _)| other.total_cmp(one));
    let mut placed: Vec<_> = by_cost.iter().map(|(_, (opening, phrase))| (buckets.add(opening), *phrase)).collect();
    placed.sort_by_key(|(bucket, _)| *bucket);

    let any = buckets.places.each_ref().map(|place| place.any);
    let (mut masks, mut known) = (vec![any], HashMap::from([(any, 0)]));
    let class = |slot: usize| {
        let own = buckets.places.each_ref().map(|place| place.any | place.slots.get(&slot).unwrap_or(&0));
        *known.entry(own).or_insert_with(|| {
            masks.push(own);
            (masks.len() - 1) as u16
        })
    };
    Filter {
        slots: (0..SLOTS).map(class).collect(),
        masks: masks.into(),
        buckets: (0..=BUCKETS).map(|bucket| placed.partition_point(|(own, _)| *own < bucket) as u16).collect(),
        phrases: placed.into_iter().map(|(_, phrase)| phrase).collect(),
    }
}

/// Phrases that share a bucket let through every mixture of their words, so each goes where it adds least.
struct Buckets {
    /// A guess at how common each word is: the words that many phrases use are `the`, `you` and their like.
    commonness: HashMap<u32, f64>,
    places: [Place; 3],
    sizes: [f64; BUCKETS],
    /// A bucket of many rare phrases would cost little on most texts, and too much on one that repeats any of them.
    largest: f64,
}

/// What the buckets allow in one of the three places.
struct Place {
    any: u128,
    slots: BTreeMap<usize, u128>,
    /// For each bucket, the share of all words that it allows.
    shares: [f64; BUCKETS],
}

impl Buckets {
    fn new(phrases: &[(Opening, Phrase)]) -> Self {
        let mut uses = BTreeMap::<u32, f64>::new();
        for &key in phrases.iter().flat_map(|(opening, _)| opening).flatten().flatten() {
            *uses.entry(key).or_default() += 1.0;
        }
        let total: f64 = uses.values().map(|count| count * count).sum();
        let commonness = uses.into_iter().map(|(key, count)| (key, count * count / total / 2.0)).collect();
        let place = |()| Place { any: 0, slots: BTreeMap::new(), shares: [0.0; BUCKETS] };
        Self {
            commonness,
            places: [(); 3].map(place),
            sizes: [0.0; BUCKETS],
            largest: (2 * phrases.len().div_ceil(BUCKETS)) as f64,
        }
    }

    /// Each bucket's share of `place`, if it also allowed `words`.
    fn widened(&self, place: &Place, words: Option<&BTreeSet<u32>>) -> [f64; BUCKETS] {
        let Some(words) = words else { return [1.0; BUCKETS] };
        let mut shares = place.shares;
        for key in words {
            let allowed = place.any | place.slots.get(&(*key as usize % SLOTS)).unwrap_or(&0);
            let commonness = self.commonness.get(key).unwrap_or(&0.0);
            for (bucket, share) in shares.iter_mut().enumerate() {
                *share += if allowed >> bucket & 1 == 0 { *commonness } else { 0.0 };
            }
        }
        shares
    }

    /// How many more phrases would be tried at each word, for each bucket that `opening` might join.
    fn costs(&self, opening: &Opening) -> impl Iterator<Item = f64> {
        let (mut before, mut after) = (self.sizes, self.sizes.map(|size| size + 1.0));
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
            match words {
                Some(keys) => {
                    keys.iter().for_each(|&key| *place.slots.entry(key as usize % SLOTS).or_default() |= 1 << bucket)
                }
                None => place.any |= 1 << bucket,
            }
        }
        if let Some(size) = self.sizes.get_mut(bucket) {
            *size += 1.0;
        }
        bucket
    }
}
