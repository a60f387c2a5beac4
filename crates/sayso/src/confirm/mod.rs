//! Questions that the user answers in the chat: sayso ends a turn with its own text, and the next turn answers it.

mod like;
mod reply;
mod text;

use serde::{Deserialize, Serialize};
use serde_json::Value;

pub(crate) use self::like::scalar;
use self::reply::Reply;
pub use self::text::{CONFIRMATION_HEADING, SEAL, may_hide_what_follows};
use crate::calls::Identified;
use crate::step::{Step, Typed, prefix};
use crate::{Answer, Conversation, Error, Judgement, Question, QuestionState};

/// The approver on record.
const USER_IN_CHAT: &str = "the user, in the chat";

/// Further calls of a turn wait for another channel, or for the agent to try them again.
const MOST_CALLS_SHOWN: usize = 20;

/// What a door knows of how the user will see a confirmation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shown {
    /// The application shows it by itself, as the last thing before the user's turn. A plain yes counts.
    Last,
    /// The history will tell. A plain yes counts in a [`UserTurn`](crate::UserTurn) that is `after` the text.
    InHistory,
    /// Other text may follow or hide it, so the user types a code. Keep the text from the model.
    Unknown,
}

/// A call that the user has just confirmed.
#[derive(Clone, Debug)]
pub struct Confirmed {
    pub question: Question,
    /// What the door gave to [`Conversation::hold_for_chat`].
    pub kept: Option<Value>,
}

/// What has been asked and confirmed since the user last spoke.
#[derive(Default, Serialize, Deserialize)]
struct Round {
    asked: Vec<Held>,
    /// The text that has been given out for `asked`.
    offer: Option<Offer>,
    confirmed: Vec<Held>,
    /// The like calls that the user has allowed, each one time.
    allowed: Vec<LikeCall>,
    /// A yes came after something other than sayso's text, so this chat cannot be trusted to show it last.
    needs_code: bool,
}

#[derive(Serialize, Deserialize)]
struct Held {
    question: String,
    call_id: String,
    kept: Option<Value>,
}

#[derive(Serialize, Deserialize)]
struct Offer {
    proof: Proof,
    like: Vec<LikeCall>,
}

/// What shows that a yes is meant for sayso's text.
#[derive(Serialize, Deserialize)]
enum Proof {
    ApplicationsWord,
    /// The text with this mark stands right before it.
    After(String),
    Code(String),
    /// The agent has spoken since.
    Lost,
}

#[derive(PartialEq, Serialize, Deserialize)]
struct LikeCall {
    key: [u8; 32],
    /// A call that is asked about for another reason than the user saw is not covered.
    rule: String,
}

impl Conversation {
    /// The text to end the agent's turn with, if calls of this turn wait for the user. It is given out once.
    ///
    /// Where `results`, the latest that tools returned, list the record that a lone call names, the text offers the
    /// same call for the other records too.
    pub fn confirmation(&self, shown: Shown, results: &[&str]) -> Result<Option<String>, Error> {
        self.step(|step| step.offer(shown, results))
    }

    /// Whether [`confirmation`](Self::confirmation) may have a text to give. Looking takes no write lock.
    pub fn awaits_confirmation(&self) -> Result<bool, Error> {
        Ok(self.round()?.is_some_and(|round| !round.asked.is_empty() && round.offer.is_none()))
    }

    /// The calls that the user's last turn confirmed, and that have not run. Present each again.
    pub fn confirmed(&self) -> Result<Vec<Confirmed>, Error> {
        let mut confirmed = Vec::new();
        for Held { question, call_id, kept } in self.round()?.unwrap_or_default().confirmed {
            if let Some(mut question) =
                self.guard().question(&question)?.filter(|own| own.is_usable(self.guard().now()))
            {
                question.call.id = call_id;
                confirmed.push(Confirmed { question, kept });
            }
        }
        Ok(confirmed)
    }

    /// Adds `question` to the next [`confirmation`](Self::confirmation). The library and the engine add every one.
    ///
    /// `kept` is stored until the user's next turn but one, so it must hold no secret.
    pub fn hold_for_chat(&self, question: &Question, kept: Option<Value>) -> Result<(), Error> {
        self.step(|step| step.hold_for_chat(question, &question.call.id, kept))
    }

    /// Whether a host's hook hears this conversation's user.
    pub fn is_hooked(&self) -> Result<bool, Error> {
        Ok(self.guard().store().get(self.scope(), prefix::HOOKED)?.is_some())
    }

    fn round(&self) -> Result<Option<Round>, Error> {
        let stored = self.guard().store().get(self.scope(), prefix::ROUND)?;
        Ok(stored.map(|bytes| serde_json::from_slice(&bytes)).transpose()?)
    }
}

impl crate::Guard {
    /// Stands for the text of a confirmation, whatever a client does to its white space.
    pub fn mark_of_confirmation(&self, text: &str) -> String {
        let words: String = text.split_whitespace().collect();
        hex::encode(self.digest("confirmation", &[words.as_bytes()]).split_at(16).0)
    }
}

impl Step<'_> {
    pub(crate) fn hold_for_chat(&self, question: &Question, call_id: &str, kept: Option<Value>) -> Result<(), Error> {
        if question.ticket {
            return Ok(());
        }
        let mut round = self.round()?.unwrap_or_default();
        round.asked.retain(|held| held.question != question.id);
        if round.asked.len() < MOST_CALLS_SHOWN {
            round.asked.push(Held { question: question.id.clone(), call_id: call_id.to_owned(), kept });
        }
        self.save_round(&Round { offer: None, ..round })
    }

    fn offer(&self, shown: Shown, results: &[&str]) -> Result<Option<String>, Error> {
        let Some(mut round) = self.round()?.filter(|round| round.offer.is_none()) else { return Ok(None) };
        let mut questions = Vec::new();
        for held in &round.asked {
            questions.extend(self.waiting_for_user(held)?);
        }
        let mut like = match questions.as_slice() {
            [] => return Ok(None),
            [only] if !only.is_for_customer() => like::like_calls(only, results),
            _ => Vec::new(),
        };
        like.iter_mut().for_each(|other| other.label = self.guard.for_log(&other.label));
        let code = (shown == Shown::Unknown || round.needs_code).then(new_code).transpose()?;
        let text = text::write(&questions, &like, code.as_deref());
        let proof = match code {
            Some(code) => Proof::Code(code),
            None if shown == Shown::Last => Proof::ApplicationsWord,
            None => Proof::After(self.guard.mark_of_confirmation(&text)),
        };
        let mut offer = Offer { proof, like: Vec::new() };
        for (other, question) in like.iter().zip(questions.iter().cycle()) {
            offer.like.push(self.like_call(&self.identify(&other.call)?, &question.judgement));
        }
        round.offer = Some(offer);
        self.save_round(&round).map(|()| Some(text))
    }

    /// Lets a user turn answer the confirmation before it, and says whether it was a yes that counted. `after` is the
    /// mark of the text that stands right before the turn.
    pub(crate) fn close_round(&self, turn: &str, after: Option<&str>) -> Result<bool, Error> {
        let Some(last) = self.round()? else { return Ok(false) };
        // A yes that the agent did not act on must not outlast a change of mind.
        for held in &last.confirmed {
            if let Some(question) = self.question(&held.question)?.filter(|question| question.is_usable(self.now)) {
                self.use_approval(question)?;
            }
        }
        let mut next = Round { needs_code: last.needs_code, ..Round::default() };
        let answer = last.offer.and_then(|offer| offer.answer(turn, after, &mut next));
        for held in last.asked {
            let Some(question) = self.waiting_for_user(&held)? else { continue };
            match answer {
                Some(answer) => drop(self.answer(question, answer, USER_IN_CHAT)?),
                // An owner can still answer in the console. A customer is asked again if the agent tries again.
                None if question.is_for_customer() => self.expire(question)?,
                None => {}
            }
            next.confirmed.extend((answer == Some(Answer::Once)).then_some(held));
        }
        if next.confirmed.is_empty() && next.allowed.is_empty() && !next.needs_code {
            self.store.remove(self.conversation.scope(), prefix::ROUND)?;
        } else {
            self.save_round(&next)?;
        }
        Ok(answer == Some(Answer::Once))
    }

    /// The agent has spoken, so a plain yes may be meant for it.
    pub(crate) fn note_agents_words(&self) -> Result<(), Error> {
        let Some(mut round) = self.round()? else { return Ok(()) };
        if let Some(Offer { proof: proof @ Proof::ApplicationsWord, .. }) = &mut round.offer {
            *proof = Proof::Lost;
        }
        self.save_round(&round)
    }

    /// `question`, approved if the user allowed its call with "all".
    pub(crate) fn approve_if_like(&self, question: Question, call: &Identified<'_>) -> Result<Question, Error> {
        let Some(mut round) = self.round()? else { return Ok(question) };
        let own = self.like_call(call, &question.judgement);
        let Some(index) = round.allowed.iter().position(|allowed| *allowed == own) else { return Ok(question) };
        round.allowed.swap_remove(index);
        self.save_round(&round)?;
        self.answer(question, Answer::Once, USER_IN_CHAT)
    }

    fn like_call(&self, call: &Identified<'_>, judgement: &Judgement) -> LikeCall {
        LikeCall { key: self.asked_key(call), rule: judgement.rule.clone() }
    }

    fn waiting_for_user(&self, held: &Held) -> Result<Option<Question>, Error> {
        Ok(self
            .question(&held.question)?
            .filter(|question| question.state == QuestionState::Waiting && !question.ticket))
    }

    fn round(&self) -> Result<Option<Round>, Error> {
        self.store.load(self.conversation.scope(), prefix::ROUND)
    }

    fn save_round(&self, round: &Round) -> Result<(), Error> {
        self.store.save(self.conversation.scope(), prefix::ROUND, round, None)
    }
}

impl Offer {
    /// What `turn` says to the offer, if anything. `next` learns what else follows from it.
    fn answer(self, turn: &str, after: Option<&str>, next: &mut Round) -> Option<Answer> {
        let code = match &self.proof {
            Proof::Code(code) => Some(code.as_str()),
            _ => None,
        };
        let Reply::Yes { to_all, with_code } = Reply::read(turn, code)? else { return Some(Answer::No) };
        let counts = match &self.proof {
            Proof::ApplicationsWord => true,
            Proof::After(mark) => after == Some(mark),
            Proof::Code(_) => with_code,
            Proof::Lost => false,
        };
        next.needs_code |= !counts;
        if counts && to_all {
            next.allowed = self.like;
        }
        counts.then_some(Answer::Once)
    }
}

/// Four digits are enough: only the user can try one, and only once.
fn new_code() -> Result<String, Error> {
    Ok((1000 + u32::from_le_bytes(sayso_store::random()?) % 9000).to_string())
}
