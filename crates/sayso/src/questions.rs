//! Durable questions, each answered once through any channel.

use std::collections::BTreeSet;

use jiff::Timestamp;
use sayso_gate::{Effect, Judgement, Permission, ToolCall};
use sayso_store::Transaction;
use serde::{Deserialize, Serialize};

use crate::calls::{Identified, Stage};
use crate::customers::Allowance;
use crate::step::{DAY, MINUTE, Step, Typed, scope};
use crate::{Conversation, Door, Error, Event, Granted, Guard};

/// The approver on record for a question that was left to the host.
const HOST_DIALOG: &str = "the host's dialog";

/// How many questions may wait in one conversation, and in all. Each is stored whole and put before a person.
const MOST_WAITING_IN_ONE: usize = 200;
const MOST_WAITING: usize = 5000;

/// A call that needs a person's answer.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Question {
    /// Knowing it approves nothing.
    pub id: String,
    pub conversation: String,
    pub door: Door,
    /// The id of the call's audit record.
    pub record: String,
    /// The whole call, less its secrets. Present the original, not this, to [`Conversation::admit`].
    pub call: ToolCall,
    /// Where the call's relative paths start.
    pub folder: Option<String>,
    pub judgement: Judgement,
    pub state: QuestionState,
    pub asked: Timestamp,
    /// When silence becomes a no or, once approved, when an unused approval lapses.
    pub expires: Timestamp,
    /// The user is an outsider who may not confirm this call: only staff may be shown this, and it waits for days.
    pub ticket: bool,
    pub answered: Option<Answered>,
    /// The permissions that its approval came with. To revoke one takes the approval back.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub rests_on: Vec<Permission>,
    /// The host shows its own dialog and runs the call only on a yes.
    with_host: bool,
    /// The approval has let a call run.
    used: bool,
    /// What a yes uses up, where an outsider may confirm the call.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    allowance: Option<Allowance>,
}

/// A waiting question's place in the queue.
#[derive(Clone, Debug)]
pub struct Queued {
    pub id: String,
    pub conversation: String,
    pub expires: Timestamp,
}

/// Where a question stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum QuestionState {
    Waiting,
    Approved,
    Refused,
    Expired,
}

/// What a person can say.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Answer {
    /// This exact call, one time.
    Once,
    /// The permissions in [`Judgement::always`], until the conversation ends.
    Conversation,
    /// The same permissions, until revoked.
    Always,
    /// The tool only reads, for as long as its definition stays the same.
    OnlyReads,
    No,
}

impl Answer {
    /// The permissions that this answer to `judgement` gives.
    pub fn permissions(self, judgement: &Judgement) -> Vec<Permission> {
        match self {
            Self::Conversation | Self::Always => judgement.always.clone(),
            Self::OnlyReads => judgement.only_reads.as_deref().cloned().into_iter().collect(),
            Self::Once | Self::No => Vec::new(),
        }
    }
}

/// The answer that a question got.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Answered {
    pub answer: Answer,
    pub approver: String,
    pub time: Timestamp,
}

impl Question {
    /// The answers that make sense, safest yes first. Any other yes counts as [`Answer::Once`].
    pub fn choices(&self) -> &'static [Answer] {
        use Answer::{Always, Conversation, No, Once, OnlyReads};
        match (self.judgement.always.is_empty(), self.judgement.only_reads.is_some()) {
            (true, false) => &[Once, No],
            (true, true) => &[Once, OnlyReads, No],
            (false, false) => &[Once, Conversation, Always, No],
            (false, true) => &[Once, Conversation, Always, OnlyReads, No],
        }
    }

    /// Whether the user is an outsider whom the settings let confirm this call.
    pub fn is_for_customer(&self) -> bool {
        self.allowance.is_some()
    }

    /// Whether the two are close enough to be shown and answered together.
    pub fn is_like(&self, other: &Self) -> bool {
        (&self.conversation, &self.call.server, &self.call.tool, &self.judgement.rule)
            == (&other.conversation, &other.call.server, &other.call.tool, &other.judgement.rule)
            && self.judgement.effect == other.judgement.effect
            && self.concerns() == other.concerns()
    }

    /// What it asks about, apart from the targets.
    fn concerns(&self) -> BTreeSet<(Effect, &str, Option<&str>)> {
        let stopped = self.judgement.stopped();
        stopped.map(|action| (action.effect, action.name.as_str(), action.circumstances.doubt.as_deref())).collect()
    }

    /// Those of `permissions` that would let the call run, if some would.
    fn covered_by(&self, permissions: &[Permission]) -> Option<Vec<Permission>> {
        let wanted = [Answer::Always, Answer::OnlyReads].map(|answer| answer.permissions(&self.judgement));
        let is_given =
            |wanted: &Vec<Permission>| !wanted.is_empty() && wanted.iter().all(|it| permissions.contains(it));
        wanted.into_iter().find(is_given).filter(|_| self.allowance.is_none())
    }

    /// For the model, when the door cannot wait any longer for the answer. It quotes no untrusted text.
    pub fn message(&self) -> String {
        let next = if self.ticket {
            "It has been passed to staff. Tell the user so."
        } else if self.is_for_customer() {
            "The user will be asked to confirm it."
        } else {
            "Tell the user, who can answer in sayso's console or with `sayso approve` in a terminal of their own."
        };
        format!(
            "sayso is holding this call until a person approves it, and it did not run. {} {next} You cannot approve \
             it. Once it is approved, make exactly the same call again.",
            self.judgement.reason
        )
    }

    pub(crate) fn is_usable(&self, now: Timestamp) -> bool {
        self.state == QuestionState::Approved && !self.used && now < self.expires
    }
}

impl Guard {
    /// A question as it stands now.
    pub fn question(&self, id: &str) -> Result<Option<Question>, Error> {
        load(&self.store().read()?, id, self.now())
    }

    /// The questions that wait for an answer through one of sayso's own channels, oldest first.
    pub fn waiting(&self) -> Result<Vec<Question>, Error> {
        waiting(&self.store().read()?, None, self.now())
    }

    /// The same questions without reading them, those that expire first at the front.
    pub fn queue(&self) -> Result<Vec<Queued>, Error> {
        let mut queue = queue(&self.store().read()?, self.now())?;
        queue.sort_by_key(|queued| queued.expires);
        Ok(queue)
    }

    /// Reads those of `queue` that still wait.
    pub fn queued_questions(&self, queue: &[Queued]) -> Result<Vec<Question>, Error> {
        load_queued(&self.store().read()?, queue, self.now())
    }

    /// How many [`waiting`](Self::waiting) would return, without reading them.
    pub fn waiting_count(&self) -> Result<usize, Error> {
        Ok(queue(&self.store().read()?, self.now())?.len())
    }

    /// Answers a question in `approver`'s name and returns it. The first answer stands, and a late one does nothing.
    ///
    /// A permission also answers the other waiting questions that it covers.
    pub fn answer(&self, question_id: &str, answer: Answer, approver: &str) -> Result<Question, Error> {
        Ok(self.answer_and_count(question_id, answer, approver)?.0)
    }

    /// Like [`answer`](Self::answer), and says how many other questions that answered.
    pub fn answer_and_count(&self, id: &str, answer: Answer, approver: &str) -> Result<(Question, usize), Error> {
        let missing = || Error::NotFound("question");
        let Question { door, conversation, .. } = self.question(id)?.ok_or_else(missing)?;
        let (question, own) = self.conversation(door, &conversation).step(|step| {
            let question = step.answer(step.question(id)?.ok_or_else(missing)?, answer, approver)?;
            let own = step.answer_covered(&question.rests_on, approver)?;
            Ok((question, own))
        })?;
        let others =
            if answer == Answer::Conversation { 0 } else { self.answer_covered(&question.rests_on, approver)? };
        Ok((question, own + others))
    }

    /// Approves the waiting questions of every conversation that `permissions` cover, and returns how many.
    pub(crate) fn answer_covered(&self, permissions: &[Permission], approver: &str) -> Result<usize, Error> {
        if permissions.is_empty() {
            return Ok(0);
        }
        let mut count = 0;
        for question in self.waiting()?.iter().filter(|question| question.covered_by(permissions).is_some()) {
            let conversation = self.conversation(question.door, &question.conversation);
            count += conversation.step(|step| step.answer_covered(permissions, approver))?;
        }
        Ok(count)
    }

    /// Returns to the queue the unused approvals that came with a `revoked` permission, and says how many.
    pub(crate) fn ask_again(&self, revoked: &Granted) -> Result<usize, Error> {
        let is_affected = |question: &Question| {
            question.is_usable(self.now())
                && question.rests_on.contains(&revoked.permission)
                && revoked.conversation.as_ref().is_none_or(|id| *id == question.conversation)
        };
        let (all, mut count) = (self.store().read()?.load_all::<Question>(scope::QUESTIONS)?, 0);
        for affected in all.iter().filter(|question| is_affected(question)) {
            count += self.conversation(Door::Operator, &affected.conversation).step(|step| {
                let Some(question) = step.question(&affected.id)?.filter(is_affected) else { return Ok(0) };
                let state = QuestionState::Waiting;
                step.save_question(&Question { state, answered: None, rests_on: Vec::new(), ..question })?;
                step.make_durable();
                Ok(1)
            })?;
        }
        Ok(count)
    }
}

impl Conversation {
    /// The question about the call with this id, until the call is allowed.
    pub fn question_about(&self, call_id: &str) -> Result<Option<Question>, Error> {
        self.step(|step| match step.call_state(call_id)?.map(|state| state.stage) {
            Some(Stage::Asked { question }) => step.question(&question),
            _ => Ok(None),
        })
    }

    /// Notes that the host will put `question` to the user, run the call only on a yes, and not report the answer.
    ///
    /// The question leaves [`Guard::waiting`]. Any outcome but `Cancelled` at this door, or the call's arrival at
    /// the MCP gateway under the same id, then counts as the approval. Never do this for a host that runs the call
    /// regardless.
    pub fn leave_to_host(&self, question: &Question) -> Result<(), Error> {
        self.step(|step| match step.question(&question.id)? {
            Some(stored) if stored.state == QuestionState::Waiting && !stored.ticket && !stored.is_for_customer() => {
                step.save_question(&Question { with_host: true, ..stored })
            }
            _ => Ok(()),
        })
    }
}

impl Step<'_> {
    pub(crate) fn question(&self, id: &str) -> Result<Option<Question>, Error> {
        load(self.store, id, self.now)
    }

    /// Answers this question only. See [`Guard::answer`].
    pub(crate) fn answer(&self, mut question: Question, answer: Answer, approver: &str) -> Result<Question, Error> {
        if question.state != QuestionState::Waiting {
            return Ok(question);
        }
        // Another conversation, or another call of this one, has used what was left.
        if let Some(allowance) = question.allowance.as_ref().filter(|_| answer != Answer::No)
            && !self.spend(allowance)?
        {
            let ticket = Question { ticket: true, allowance: None, expires: self.deadline(true), ..question };
            return self.save_question(&ticket).map(|()| ticket);
        }
        let answer = if question.choices().contains(&answer) { answer } else { Answer::Once };
        let granted = answer.permissions(&question.judgement);
        question.rests_on.clone_from(&granted);
        self.settle_question(&mut question, answer, approver, &granted)?;
        self.grant(&granted, answer != Answer::Conversation, approver)?;
        self.make_durable();
        Ok(question)
    }

    /// Approves this conversation's waiting questions that `permissions` cover, and returns how many.
    fn answer_covered(&self, permissions: &[Permission], approver: &str) -> Result<usize, Error> {
        if permissions.is_empty() {
            return Ok(0);
        }
        let (in_force, mut count) = (self.granted()?, 0);
        let permissions: Vec<_> = permissions.iter().filter(|it| in_force.contains(it)).cloned().collect();
        for question in waiting(self.store, Some(self.conversation.id()), self.now)? {
            if let Some(rests_on) = question.covered_by(&permissions) {
                self.settle_question(&mut Question { rests_on, ..question }, Answer::Once, approver, &[])?;
                count += 1;
            }
        }
        Ok(count)
    }

    /// The question about an identical call, if it is waiting or holds an unused approval.
    pub(crate) fn open_question(&self, call: &Identified<'_>) -> Result<Option<Question>, Error> {
        let Some(id) = self.store.load::<String>(scope::ASKED, &self.asked_key(call))? else { return Ok(None) };
        // One that was left to the host may have been refused there, so a new call does not join it.
        let waits = |question: &Question| question.state == QuestionState::Waiting && !question.with_host;
        Ok(self.question(&id)?.filter(|question| waits(question) || question.is_usable(self.now)))
    }

    /// Why no further question can wait, if none can.
    pub(crate) fn lack_of_room(&self) -> Result<Option<String>, Error> {
        let queue = queue(self.store, self.now)?;
        let has_callers = matches!(self.conversation.door(), Door::Mcp | Door::Proxy);
        Ok(limit_reached(&queue, self.conversation.id(), has_callers).map(|(most, place)| {
            format!("It needs approval, and {most} calls{place} are waiting for that already, which is the limit.")
        }))
    }

    pub(crate) fn ask(
        &self,
        id: String,
        record: String,
        call: &Identified<'_>,
        judgement: &Judgement,
    ) -> Result<Question, Error> {
        let is_outsider = self.gate(|gate, scene| gate.serves_outsider(scene))?;
        let allowance = if is_outsider { self.allowance_for(call.call, judgement)? } else { None };
        let (ticket, mut shown) =
            (is_outsider && allowance.is_none(), self.guard.judgement_for_log(call.call, judgement));
        // A customer's yes covers one call.
        shown.always.retain(|_| allowance.is_none());
        let question = Question {
            id,
            conversation: self.conversation.id().to_owned(),
            door: self.conversation.door(),
            record,
            call: self.guard.call_for_question(call.call, judgement),
            folder: self.conversation.folder().map(|folder| folder.to_string_lossy().into_owned()),
            judgement: shown,
            state: QuestionState::Waiting,
            asked: self.now,
            expires: self.deadline(ticket),
            ticket,
            answered: None,
            rests_on: Vec::new(),
            with_host: false,
            used: false,
            allowance,
        };
        self.store.save(scope::ASKED, &self.asked_key(call), &question.id, Some(kept_until(&question)))?;
        self.save_question(&question)?;
        Ok(question)
    }

    pub(crate) fn use_approval(&self, question: Question) -> Result<(), Error> {
        self.save_question(&Question { used: true, ..question })
    }

    /// Takes the progress of a call whose question was left to the host as the user's yes.
    pub(crate) fn note_host_approval(&self, question: &mut Question) -> Result<(), Error> {
        if question.with_host && question.answered.is_none() {
            self.settle_question(question, Answer::Once, HOST_DIALOG, &[])?;
        }
        Ok(())
    }

    /// Ends the wait of this conversation's questions. Tickets outlive their conversation.
    pub(crate) fn withdraw_questions(&self) -> Result<(), Error> {
        let waiting = waiting(self.store, Some(self.conversation.id()), self.now)?;
        let mut withdrawn = waiting.into_iter().filter(|question| !question.ticket);
        withdrawn.try_for_each(|question| self.expire(question))
    }

    pub(crate) fn expire(&self, question: Question) -> Result<(), Error> {
        self.save_question(&Question { state: QuestionState::Expired, ..question })
    }

    pub(crate) fn erase_questions(&self) -> Result<(), Error> {
        for question in self.store.load_all::<Question>(scope::QUESTIONS)? {
            if question.conversation == self.conversation.id() {
                self.store.remove(scope::QUESTIONS, question.id.as_bytes())?;
                self.store.remove(scope::WAITING, question.id.as_bytes())?;
            }
        }
        Ok(())
    }

    fn settle_question(
        &self,
        question: &mut Question,
        answer: Answer,
        approver: &str,
        granted: &[Permission],
    ) -> Result<(), Error> {
        question.state = if answer == Answer::No { QuestionState::Refused } else { QuestionState::Approved };
        question.expires = self.deadline(question.ticket);
        question.answered = Some(Answered { answer, approver: approver.to_owned(), time: self.now });
        self.save_question(question)?;
        let event = Event::Answer {
            question: question.id.clone(),
            call_id: question.call.id.clone(),
            answer,
            approver: approver.to_owned(),
            granted: granted.to_vec(),
            refused: (answer == Answer::No).then(|| self.refused_call(question)),
        };
        self.log(&question.call.tool, &event).map(drop)
    }

    fn refused_call(&self, Question { call, judgement, folder, .. }: &Question) -> crate::RefusedCall {
        let logged = self.guard.judgement_for_log(call, judgement);
        crate::RefusedCall {
            arguments: self.guard.call_for_log(call, Some(judgement)).arguments,
            targets: logged.arguments().filter(|it| it.target.is_some()).map(|it| it.value.clone()).collect(),
            folder: folder.clone(),
        }
    }

    fn save_question(&self, question: &Question) -> Result<(), Error> {
        let key = question.id.as_bytes();
        if question.state == QuestionState::Waiting && !question.with_host {
            let entry = (&question.conversation, question.expires);
            self.store.save(scope::WAITING, key, &entry, Some(question.expires))?;
        } else {
            self.store.remove(scope::WAITING, key)?;
        }
        self.store.save(scope::QUESTIONS, key, question, Some(kept_until(question)))
    }

    fn deadline(&self, ticket: bool) -> Timestamp {
        let expiry = &self.guard.config().expiry;
        if ticket { self.after(expiry.ticket_days, DAY) } else { self.after(expiry.question_minutes, MINUTE) }
    }

    /// The same command means something else in another folder. But each replica starts its servers in its own.
    pub(crate) fn asked_key(&self, call: &Identified<'_>) -> [u8; 32] {
        let is_replica = self.conversation.door() == Door::Mcp && self.guard.has_shared_store();
        let folder = self
            .conversation
            .folder()
            .filter(|_| !is_replica)
            .map(|folder| folder.as_os_str().as_encoded_bytes())
            .unwrap_or_default();
        let conversation = self.conversation.id().as_bytes();
        let mut parts = vec![conversation, &call.digest, &call.definition, folder];
        parts.extend(self.conversation.reached_by.as_deref().map(str::as_bytes));
        self.guard.digest("asked", &parts)
    }
}

/// A caller's conversations are named `CALLER/ID`. It may fill seven eighths of what the others leave, so that it shuts
/// nobody out.
fn limit_reached(queue: &[Queued], conversation: &str, has_callers: bool) -> Option<(usize, &'static str)> {
    let own = queue.iter().filter(|queued| queued.conversation == conversation).count();
    let caller = conversation.find('/').and_then(|end| conversation.get(..=end)).filter(|_| has_callers);
    let callers = caller.map_or(0, |caller| queue.iter().filter(|it| it.conversation.starts_with(caller)).count());
    let left = MOST_WAITING.saturating_sub(queue.len() - callers);
    let limits = [
        (own, MOST_WAITING_IN_ONE, " in this conversation"),
        (queue.len(), MOST_WAITING, ""),
        (callers, left - left / 8, " of this caller"),
    ];
    limits.into_iter().find(|(count, most, _)| count >= most).map(|(_, most, place)| (most, place))
}

/// Long enough for an approval at the last moment to run its course, and for a page to say what became of it.
fn kept_until(question: &Question) -> Timestamp {
    let lifetime = question.expires.duration_since(question.asked);
    question.expires.checked_add(lifetime.max(jiff::SignedDuration::from_hours(24))).unwrap_or(Timestamp::MAX)
}

fn load(store: &Transaction<'_>, id: &str, now: Timestamp) -> Result<Option<Question>, Error> {
    Ok(store.load(scope::QUESTIONS, id.as_bytes())?.map(|question: Question| match question.state {
        QuestionState::Waiting if now >= question.expires => Question { state: QuestionState::Expired, ..question },
        _ => question,
    }))
}

/// The store lists an expired question until it is swept away.
fn queue(store: &Transaction<'_>, now: Timestamp) -> Result<Vec<Queued>, Error> {
    let mut queue = Vec::new();
    for (id, entry) in store.list(scope::WAITING)? {
        let (conversation, expires): (String, Timestamp) = serde_json::from_slice(&entry)?;
        if now < expires {
            queue.push(Queued { id: String::from_utf8_lossy(&id).into_owned(), conversation, expires });
        }
    }
    Ok(queue)
}

fn waiting(store: &Transaction<'_>, conversation: Option<&str>, now: Timestamp) -> Result<Vec<Question>, Error> {
    let mut queue = queue(store, now)?;
    queue.retain(|queued| conversation.is_none_or(|conversation| conversation == queued.conversation));
    let mut questions = load_queued(store, &queue, now)?;
    questions.sort_by_key(|question| question.asked);
    Ok(questions)
}

fn load_queued(store: &Transaction<'_>, queue: &[Queued], now: Timestamp) -> Result<Vec<Question>, Error> {
    store.preload(queue.iter().map(|queued| (scope::QUESTIONS, queued.id.clone().into_bytes())));
    let mut questions = Vec::new();
    for queued in queue {
        questions.extend(load(store, &queued.id, now)?.filter(|question| question.state == QuestionState::Waiting));
    }
    Ok(questions)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_caller_leaves_room_for_the_questions_of_others() {
        let mut queue = Vec::new();
        let mut fill = |caller: &str| {
            let conversation = |number: usize| format!("{caller}/{}", number / 100);
            let before = queue.len();
            while limit_reached(&queue, &conversation(queue.len()), true).is_none() {
                let queued =
                    Queued { id: String::new(), conversation: conversation(queue.len()), expires: Timestamp::MAX };
                queue.extend(std::iter::repeat_n(queued, 25));
            }
            queue.len() - before
        };
        assert_eq!([fill("north"), fill("south"), fill("north")], [4375, 550, 0]);
    }
}
