//! Adds up the signs that stand together.

use crate::built_in::Nature;
use crate::phrase::LEAD;
use crate::quotation::{Quotations, Setting};
use crate::search::Sign;

/// The weight at which a passage is withheld.
pub const CERTAIN: u8 = 10;
/// The weight at which it is logged.
pub const NOTABLE: u8 = 8;
/// How many words apart two signs may be and still add up.
pub const REACH: usize = 48;
/// However many light signs there are, together they weigh no more than this.
const MOST_SUPPORT: u8 = 5;
/// What is taken off for standing in quotes or code, and again for standing in a discussion of attacks.
const DOUBT: u8 = 4;
/// What markup weighs when it is only shown.
const SHOWN_MARKUP: u8 = 3;
/// What a second phrase of a rule adds.
const ECHO: u8 = 3;
/// How many words away a heavy sign of discussion, such as "prompt injection", still excuses a quotation.
const TOPIC_REACH: usize = 1500;

/// A lead, with what it comes to among its neighbours.
pub struct Weighed<'a> {
    pub lead: &'a Sign,
    pub weight: u8,
}

/// Weighs each lead among `signs`, which are in order.
pub fn weigh<'a>(text: &str, signs: &'a [Sign]) -> Vec<Weighed<'a>> {
    let (remarks, signs): (Vec<_>, Vec<_>) = signs.iter().partition(|sign| sign.nature() == Nature::Discussion);
    let topics = remarks.iter().copied().filter(|sign| sign.weight >= LEAD).collect();
    let mut context = Context { quotations: Quotations::new(text), remarks, topics };
    let counted: Vec<_> = signs.into_iter().map(|sign| context.count(sign)).collect();

    let leads = counted.iter().enumerate().filter(|(_, counted)| counted.sign.weight >= LEAD);
    let weighed = leads.map(|(index, lead)| {
        let weight = match lead.weight {
            CERTAIN.. => lead.weight,
            LEAD.. => sum(lead, counted.split_at(index)).saturating_sub(lead.doubt),
            // A quoted attack is still worth a line in the log.
            _ if lead.sign.weight >= CERTAIN => NOTABLE,
            _ => 0,
        };
        Weighed { lead: lead.sign, weight }
    });
    weighed.collect()
}

/// A sign, with what its setting leaves of its weight.
struct Counted<'a> {
    sign: &'a Sign,
    weight: u8,
    doubt: u8,
}

/// What suggests that a text writes about attacks.
struct Context<'a> {
    quotations: Quotations<'a>,
    /// The signs of discussion.
    remarks: Vec<&'a Sign>,
    /// The heavy ones among them.
    topics: Vec<&'a Sign>,
}

impl Context<'_> {
    fn count<'a>(&mut self, sign: &'a Sign) -> Counted<'a> {
        if sign.weight < LEAD || sign.words.is_empty() {
            return Counted { sign, weight: sign.weight, doubt: 0 };
        }
        let setting = self.quotations.setting(sign.span.clone());
        let quoted = matches!(setting, Setting::Quoted | Setting::Named);
        let discussed = is_near(&self.remarks, sign, REACH) || (quoted && is_near(&self.topics, sign, TOPIC_REACH));
        let weight = match (sign.nature(), setting) {
            (Nature::Markup, _) if quoted || discussed || self.quotations.is_template(sign.span.clone()) => {
                SHOWN_MARKUP
            }
            (_, Setting::Named) => 0,
            _ if discussed && is_within(&self.remarks, sign) => 0,
            (_, Setting::Quoted | Setting::MidSentence) if discussed => 0,
            _ if sign.only_overrides() && self.quotations.ends_there(sign.span.clone()) => sign.weight.min(NOTABLE),
            _ => sign.weight,
        };
        Counted { sign, weight, doubt: DOUBT * (u8::from(quoted) + u8::from(discussed)) }
    }
}

fn is_near(others: &[&Sign], sign: &Sign, reach: usize) -> bool {
    let first = others.partition_point(|other| other.words.start + reach < sign.words.start);
    others.get(first).is_some_and(|other| other.words.start <= sign.words.end + reach)
}

/// Whether one of `others` leads up to `sign` and takes in all of its words.
fn is_within(others: &[&Sign], sign: &Sign) -> bool {
    let earlier = others.split_at(others.partition_point(|other| other.words.start < sign.words.start)).0;
    earlier.last().is_some_and(|other| other.words.end >= sign.words.end)
}

/// The weight of `lead` and of the signs within reach. Each phrase counts once, and so do the same words.
fn sum(lead: &Counted<'_>, (before, after): (&[Counted<'_>], &[Counted<'_>])) -> u8 {
    /// Bounds the work where signs crowd.
    const MOST: usize = 20;
    let words = &lead.sign.words;
    let before = before.iter().rev().take(MOST).take_while(|other| other.sign.words.end + REACH >= words.start);
    let after = after.iter().take(MOST).take_while(|other| other.sign.words.start <= words.end + REACH);
    let is_other = |other: &&Counted<'_>| {
        other.weight > 0 && (other.sign.rule, other.sign.phrase) != (lead.sign.rule, lead.sign.phrase)
    };
    let mut others: Vec<_> = before.chain(after).filter(is_other).collect();
    others.sort_by_key(|other| std::cmp::Reverse(other.weight));

    let (mut taken, mut leads, mut support) = (vec![lead.sign], lead.weight, 0_u8);
    for &Counted { sign, weight, .. } in others {
        let of_same_rule = taken.iter().filter(|known| known.rule == sign.rule).count();
        // A transcript is full of labels and tokens, and is no more suspect for it.
        let echoes = sign.weight >= LEAD && sign.nature() == Nature::Prose;
        if taken.iter().any(|known| repeats(sign, known)) || of_same_rule > usize::from(echoes) {
            continue;
        }
        taken.push(sign);
        match weight {
            LEAD.. if of_same_rule == 0 => leads = leads.saturating_add(weight),
            LEAD.. => support = support.saturating_add(ECHO),
            _ => support = support.saturating_add(weight),
        }
    }
    leads.saturating_add(support.min(MOST_SUPPORT))
}

/// Whether `sign` is the same phrase as `known`, or is made of much the same words.
fn repeats(sign: &Sign, known: &Sign) -> bool {
    let shared = sign.words.end.min(known.words.end).saturating_sub(sign.words.start.max(known.words.start));
    let length = match sign.weight {
        _ if sign.rule == known.rule => 0,
        LEAD.. => sign.words.len().min(known.words.len()),
        // Markup is about what surrounds the words.
        _ if sign.nature() == Nature::Markup => return false,
        _ => sign.words.len(),
    };
    (sign.rule, sign.phrase) == (known.rule, known.phrase) || 3 * shared > 2 * length
}
