//! From a call to its verdict, in one transaction.

use sayso_gate::{Decision, Effect, Judgement, ToolCall};
use sayso_store::EntryKey;
use serde_json::Value;

use crate::batch::LONGEST_BATCHED;
use crate::calls::{CallState, Identified, Minted, Stage};
use crate::guard::new_id;
use crate::project_settings::EVER;
use crate::step::{SECOND, Step, scope};
use crate::{Attempt, Capability, Conversation, Door, Error, Event, Permit, Question, QuestionState, Refusal, Verdict};

/// A call that may run.
struct Cleared {
    record: String,
    minted: Minted,
}

/// Whether an allowed call's capability is handed out or used up on the spot.
#[derive(Clone, Copy, PartialEq)]
enum Usage {
    Later,
    Now,
}

impl Conversation {
    /// Decides a call and, if it may run, uses up its capability in the same transaction. A failure is a refusal.
    ///
    /// The same id and arguments repeat their verdict until the call has an outcome or the user speaks again. An
    /// identical call under a new id joins the question that is waiting, or uses up its approval.
    pub fn admit(&self, call: &ToolCall) -> Verdict<Permit> {
        self.or_refusal(call, self.with_plans(|may_plan| self.attempt(call, |step| step.admit(call, may_plan))))
    }

    /// Like [`admit`](Self::admit), for a call that no words of the user's can ask for. It never waits for the planner.
    pub fn admit_unplanned(&self, call: &ToolCall) -> Verdict<Permit> {
        match self.attempt(call, |step| step.admit(call, false)) {
            Ok(Attempt::Decided(verdict)) => verdict,
            Ok(Attempt::NeedsPlan(_)) => self.admit(call),
            Err(error) => Verdict::Deny(self.refuse_on_failure(call, &error)),
        }
    }

    /// Like [`admit`](Self::admit), for a busy async server: calls that arrive together share one transaction.
    ///
    /// Await it to the end: once polled, it may allow the call and use up an approval, even if it is dropped.
    pub async fn admit_batched(&self, call: &ToolCall) -> Verdict<Permit> {
        let room = LONGEST_BATCHED.checked_sub(call.id.len() + call.tool.len());
        if room.and_then(|room| room_after(&call.arguments, room)).is_none() {
            return self.admit(call);
        }
        let (own, may_plan) = (call.clone(), self.guard().has_planner());
        let verdict =
            match self.batched_step(|| self.reads_to_decide(call), move |step| step.admit(&own, may_plan)).await {
                Ok(Attempt::Decided(verdict)) => Ok(verdict),
                Ok(Attempt::NeedsPlan(_)) | Err(Error::EarlierFormat) => {
                    let (conversation, own) = (self.clone(), call.clone());
                    tokio::task::spawn_blocking(move || conversation.admit(&own)).await.map_err(|_| Error::Panic)
                }
                Err(error) => Err(error),
            };
        self.or_refusal(call, verdict)
    }

    /// Decides a call like [`admit`](Self::admit), but leaves the capability for [`redeem`](Self::redeem).
    pub fn authorize(&self, call: &ToolCall) -> Verdict<Capability> {
        self.or_refusal(call, self.with_plans(|may_plan| self.attempt(call, |step| step.authorize(call, may_plan))))
    }

    /// Like [`admit`](Self::admit), for a caller that asks the planner itself.
    pub fn try_admit(&self, call: &ToolCall) -> Attempt<Permit> {
        self.attempt(call, |step| step.admit(call, true)).unwrap_or_else(|error| self.failed_attempt(call, &error))
    }

    /// Like [`authorize`](Self::authorize), for a caller that asks the planner itself.
    pub fn try_authorize(&self, call: &ToolCall) -> Attempt<Capability> {
        self.attempt(call, |step| step.authorize(call, true)).unwrap_or_else(|error| self.failed_attempt(call, &error))
    }

    fn attempt<T>(&self, call: &ToolCall, work: impl Fn(&Step<'_>) -> Result<T, Error>) -> Result<T, Error> {
        let once = || self.planned_step(1, &|| self.reads_to_decide(call), &work);
        match once() {
            Err(Error::EarlierFormat) => self.rehear().and_then(|()| once()),
            outcome => outcome,
        }
    }

    fn failed_attempt<T>(&self, call: &ToolCall, error: &Error) -> Attempt<T> {
        Attempt::Decided(Verdict::Deny(self.refuse_on_failure(call, error)))
    }

    fn reads_to_decide(&self, call: &ToolCall) -> Vec<EntryKey> {
        let (server, [state, _]) = (call.server.as_deref(), self.call_places(&call.id));
        let mut places = self.first_reads(Some((server, &call.tool)));
        places.extend(self.permission_places().into_iter().chain([state, self.definition_place(server, &call.tool)]));
        places.push((scope::EVER_ACCEPTED.to_owned(), EVER.into()));
        places
    }

    fn or_refusal<T>(&self, call: &ToolCall, verdict: Result<Verdict<T>, Error>) -> Verdict<T> {
        verdict.unwrap_or_else(|error| Verdict::Deny(self.refuse_on_failure(call, &error)))
    }

    pub(crate) fn refuse_on_failure(&self, call: &ToolCall, error: &Error) -> Refusal {
        let reason = format!("It could not be checked: {error}.");
        // A store that has just made us wait in vain is not given a second chance to run out the host's deadline.
        let logged = match error {
            Error::Store(_) => None,
            _ => self.step(|step| step.refuse(call, &reason)).ok(),
        };
        logged.unwrap_or_else(|| Refusal::new(String::new(), &reason))
    }
}

/// What `value` leaves of `room` bytes, if it fits. Each part counts for a few, since each is judged.
pub(crate) fn room_after(value: &Value, room: usize) -> Option<usize> {
    let room = room.checked_sub(16)?;
    match value {
        Value::String(text) => room.checked_sub(text.len()),
        Value::Array(items) => items.iter().try_fold(room, |room, item| room_after(item, room)),
        Value::Object(fields) => {
            fields.iter().try_fold(room, |room, (name, field)| room_after(field, room.checked_sub(name.len())?))
        }
        _ => Some(room),
    }
}

struct Deciding<'a> {
    step: &'a Step<'a>,
    call: Identified<'a>,
    usage: Usage,
    may_plan: bool,
}

impl Deciding<'_> {
    fn verdict(&self) -> Result<Attempt<Cleared>, Error> {
        let step = self.step;
        let earlier = step.call_state(&self.call.call.id)?;
        let Some(earlier) = earlier.filter(|state| state.digest == self.call.digest && step.repeats(state)) else {
            return self.judge_anew();
        };
        let other_door = earlier.door != step.conversation.door();
        let same_tool = earlier.definition == self.call.definition;
        match &earlier.stage {
            Stage::Denied(refusal) => Ok(Attempt::Decided(Verdict::Deny(refusal.clone()))),
            // The gateway runs what it admits, and another replica may be running this call now.
            Stage::Allowed(minted) if minted.used && earlier.door == Door::Mcp && !other_door => self.judge_anew(),
            Stage::Allowed(minted) if same_tool => self.repeat(minted.clone(), earlier),
            // Doors may name one server differently. A person's approval carries over; the gate's own does not.
            Stage::Allowed(minted @ Minted { approver: Some(_), .. }) if other_door => match self.judge()? {
                judgement if judgement.decision == Decision::Deny => self.deny(&judgement),
                _ => self.repeat(minted.clone(), earlier),
            },
            Stage::Asked { question } if same_tool || other_door => match step.question(question)? {
                Some(question) => self.resume(question, earlier.record.clone(), other_door),
                None => self.judge_anew(),
            },
            _ => self.judge_anew(),
        }
    }

    fn judge(&self) -> Result<Judgement, Error> {
        self.step.judge(self.call.call)
    }

    fn judge_anew(&self) -> Result<Attempt<Cleared>, Error> {
        let (step, judgement) = (self.step, self.judge()?);
        if judgement.decision == Decision::Ask && step.gate(|gate, scene| gate.must_rehear(scene))? {
            return Err(Error::EarlierFormat);
        }
        if judgement.lacks_grant()
            && self.may_plan
            && !step.open_question(&self.call)?.is_some_and(|question| question.is_usable(step.now))
            && let Some(request) = step.gate(|gate, scene| gate.plan_request(scene, self.call.call))?
        {
            return Ok(Attempt::NeedsPlan(request));
        }
        if judgement.is_cleared() || !step.guard.enforces() {
            return self.allow(&judgement);
        }
        if judgement.decision == Decision::Deny {
            return self.deny(&judgement);
        }
        let open = step.open_question(&self.call)?;
        if open.is_none()
            && let Some(reason) = step.lack_of_room()?
        {
            let rule = "too-many-questions".to_owned();
            return self.deny(&Judgement { decision: Decision::Deny, rule, reason, always: Vec::new(), ..judgement });
        }
        let id = open.as_ref().map_or_else(new_id, |question| Ok(question.id.clone()))?;
        let record = self.log(&judgement, None, Some(id.clone()))?;
        let question = match open {
            Some(question) => question,
            None => step.ask(id.clone(), record.clone(), &self.call, &judgement)?,
        };
        let question = step.approve_if_like(question, &self.call)?;
        if question.state == QuestionState::Approved {
            return self.allow_approved(question, record, &judgement);
        }
        self.remember(record, Stage::Asked { question: id })?;
        Ok(Attempt::Decided(Verdict::Ask(question)))
    }

    /// Goes on with a call that was asked about.
    fn resume(&self, mut question: Question, record: String, other_door: bool) -> Result<Attempt<Cleared>, Error> {
        // Only the gateway stands after the host's dialog.
        if other_door && self.step.conversation.door() == Door::Mcp {
            self.step.note_host_approval(&mut question)?;
        }
        let refuse = |reason| Ok(Attempt::Decided(Verdict::Deny(Refusal::new(record.clone(), reason))));
        match question.state {
            QuestionState::Waiting => Ok(Attempt::Decided(Verdict::Ask(question))),
            QuestionState::Refused => refuse("It needed approval, and the answer was no."),
            QuestionState::Expired => refuse("It needed approval, and none came in time."),
            QuestionState::Approved if !question.is_usable(self.step.now) => self.judge_anew(),
            // A limit may have been reached while the question waited, and no answer lifts a limit.
            QuestionState::Approved => match self.judge()? {
                judgement if judgement.decision == Decision::Deny => self.deny(&judgement),
                judgement => self.allow_approved(question, record, &judgement),
            },
        }
    }

    fn allow(&self, judgement: &Judgement) -> Result<Attempt<Cleared>, Error> {
        let step = self.step;
        let mut minted = step.mint(judgement, None)?;
        let record = self.log(judgement, Some(minted.id.clone()), None)?;
        if judgement.decision != Decision::Allow {
            let would = judgement.decision;
            step.warn(format!("observe mode let a call run where sayso would {would}: `sayso why {record}`"));
            minted.reason =
                format!("Observe mode lets this call run; otherwise sayso would {would}. {}", minted.reason);
        }
        // The approval of an identical call is spent too, or it would outlive the permission that came with it. And a
        // question about it ends, since a no could no longer stop it.
        if judgement.effect != Effect::Read
            && let Some(question) = step.open_question(&self.call)?
        {
            if question.is_usable(step.now) { step.use_approval(question)? } else { step.expire(question)? }
        }
        step.gate(|gate, scene| gate.commit(scene, judgement, false))?;
        self.clear(record, minted)
    }

    fn allow_approved(
        &self,
        question: Question,
        record: String,
        judgement: &Judgement,
    ) -> Result<Attempt<Cleared>, Error> {
        let minted = self.step.run_approved(question, self.call.call, judgement)?;
        self.clear(record, minted)
    }

    fn clear(&self, record: String, mut minted: Minted) -> Result<Attempt<Cleared>, Error> {
        minted.used = self.usage == Usage::Now;
        self.remember(record.clone(), Stage::Allowed(minted.clone()))?;
        Ok(Attempt::Decided(Verdict::Allow(Cleared { record, minted })))
    }

    /// The call comes again, through a second door or as the host's retry, under the capability it already has.
    fn repeat(&self, mut minted: Minted, earlier: CallState) -> Result<Attempt<Cleared>, Error> {
        let (step, call, record) = (self.step, self.call.call, earlier.record.clone());
        if self.usage == Usage::Now {
            step.log(
                &call.tool,
                &Event::Redeemed { call_id: call.id.clone(), capability: minted.id.clone(), again: minted.used },
            )?;
            minted.used = true;
            let door = if step.conversation.door() == Door::Mcp { Door::Mcp } else { earlier.door };
            step.save_call_state(&call.id, &CallState { stage: Stage::Allowed(minted.clone()), door, ..earlier })?;
        }
        Ok(Attempt::Decided(Verdict::Allow(Cleared { record, minted })))
    }

    fn deny(&self, judgement: &Judgement) -> Result<Attempt<Cleared>, Error> {
        let record = self.log(judgement, None, None)?;
        let refusal = Refusal::new(record.clone(), &judgement.reason);
        self.remember(record, Stage::Denied(refusal.clone()))?;
        Ok(Attempt::Decided(Verdict::Deny(refusal)))
    }

    fn log(
        &self,
        judgement: &Judgement,
        capability: Option<String>,
        question: Option<String>,
    ) -> Result<String, Error> {
        let (step, call) = (self.step, self.call.call);
        let event = Event::Call {
            call: step.guard.call_for_log(call, Some(judgement)),
            judgement: Judgement { notes: Default::default(), ..step.guard.judgement_for_log(call, judgement) },
            folder: step.conversation.folder().map(|folder| folder.to_string_lossy().into_owned()),
            confined: step.conversation.is_confined(),
            enforced: step.guard.enforces(),
            capability,
            question,
        };
        step.log(&call.tool, &event)
    }

    fn remember(&self, record: String, stage: Stage) -> Result<(), Error> {
        self.step.save_call_state(&self.call.call.id, &self.step.new_call_state(&self.call, record, stage))
    }
}

impl Step<'_> {
    pub(crate) fn judge(&self, call: &ToolCall) -> Result<Judgement, Error> {
        let (granted, of_project) = (self.granted_here()?, self.project_gate()?);
        let mut judgement =
            self.gate(|gate, scene| of_project.as_deref().unwrap_or(gate).judge(scene, call, &granted))?;
        for permission in judgement.always.iter_mut().filter(|permission| permission.server.is_some()) {
            permission.reached_by = self.conversation.reached_by.as_deref().map(Into::into);
        }
        self.spare_unseen(call, judgement)
    }

    pub(crate) fn admit(&self, call: &ToolCall, may_plan: bool) -> Result<Attempt<Permit>, Error> {
        self.decide(call, Usage::Now, may_plan, |cleared| self.permit(call, cleared.record, cleared.minted))
    }

    fn authorize(&self, call: &ToolCall, may_plan: bool) -> Result<Attempt<Capability>, Error> {
        self.decide(call, Usage::Later, may_plan, |cleared| self.capability(&cleared.minted))
    }

    fn decide<T>(
        &self,
        call: &ToolCall,
        usage: Usage,
        may_plan: bool,
        allow: impl FnOnce(Cleared) -> T,
    ) -> Result<Attempt<T>, Error> {
        let verdict = match (Deciding { step: self, call: self.identify(call)?, usage, may_plan }).verdict()? {
            Attempt::NeedsPlan(request) => return Ok(Attempt::NeedsPlan(request)),
            Attempt::Decided(Verdict::Allow(cleared)) => Verdict::Allow(allow(cleared)),
            Attempt::Decided(Verdict::Deny(refusal)) => Verdict::Deny(refusal),
            Attempt::Decided(Verdict::Ask(question)) => {
                if matches!(self.conversation.door(), Door::Library | Door::Engine) {
                    self.hold_for_chat(&question, &call.id, None)?;
                }
                Verdict::Ask(question)
            }
        };
        Ok(Attempt::Decided(verdict))
    }

    fn mint(&self, judgement: &Judgement, approver: Option<String>) -> Result<Minted, Error> {
        let expires = self.after(self.guard.config().expiry.capability_seconds, SECOND);
        let reason = if approver.is_some() { "A person approved this call.".into() } else { judgement.reason.clone() };
        let id = hex::encode(self.store.random::<8>()?);
        Ok(Minted { id, expires, used: false, effect: judgement.effect, reason, approver })
    }

    /// Spends `question`'s approval on `call`.
    pub(crate) fn run_approved(
        &self,
        question: Question,
        call: &ToolCall,
        judgement: &Judgement,
    ) -> Result<Minted, Error> {
        let approver = question.answered.as_ref().map(|answered| answered.approver.clone()).unwrap_or_default();
        let minted = self.mint(judgement, Some(approver.clone()))?;
        let (call_id, capability) = (call.id.clone(), minted.id.clone());
        self.log(&call.tool, &Event::Approved { call_id, question: question.id.clone(), approver, capability })?;
        self.gate(|gate, scene| gate.commit(scene, judgement, true))?;
        self.gate(|gate, scene| gate.note_consent(scene, &question.judgement))?;
        self.use_approval(question)?;
        Ok(minted)
    }

    /// Logs the refusal of a call that the gate did not judge.
    pub(crate) fn refuse(&self, call: &ToolCall, reason: &str) -> Result<Refusal, Error> {
        let event = Event::Refused { call: self.guard.call_for_log(call, None), reason: reason.to_owned() };
        Ok(Refusal::new(self.log(&call.tool, &event)?, reason))
    }
}
