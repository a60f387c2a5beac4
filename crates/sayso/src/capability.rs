//! Using up a capability, and showing it to a server.

use sayso_gate::ToolCall;
use serde_json::json;
use subtle::ConstantTimeEq;

use crate::calls::{Minted, Stage};
use crate::step::{SECOND, Step};
use crate::{Capability, Conversation, Error, Event, Guard, Permit, Refusal};

const TOKEN_TYPE: &str = "sayso-capability+jwt";

impl Conversation {
    /// Uses up `capability` for `call`. Of any number of racing threads and processes, one succeeds.
    pub fn redeem(&self, capability: Capability, call: &ToolCall) -> Result<Permit, Refusal> {
        self.step(|step| step.redeem(&capability, call))
            .unwrap_or_else(|error| Err(self.refuse_on_failure(call, &error)))
    }
}

impl Step<'_> {
    /// The bearer form of a capability. The log has only the id, from which no one without the secret can make it.
    pub(crate) fn capability(&self, minted: &Minted) -> Capability {
        Capability(hex::encode(self.short_digest("capability", &[minted.id.as_bytes()])))
    }

    fn redeem(&self, capability: &Capability, call: &ToolCall) -> Result<Result<Permit, Refusal>, Error> {
        let refuse = |reason| self.refuse(call, reason).map(Err);
        let foreign = "Its capability belongs to another call or conversation.";
        let Some(mut state) = self.call_state(&call.id)? else { return refuse(foreign) };
        let Stage::Allowed(minted) = &mut state.stage else { return refuse(foreign) };
        let presented = self.identify(call)?;
        if !bool::from(self.capability(minted).0.as_bytes().ct_eq(capability.0.as_bytes())) {
            return refuse(foreign);
        } else if presented.digest != state.digest {
            return refuse("Its tool or arguments differ from those that were authorised.");
        } else if presented.definition != state.definition {
            return refuse("Its server or the tool's definition changed after it was authorised.");
        } else if minted.used {
            return refuse("Its capability has been used already.");
        }
        // An expired one is used up too, so that a clock set back does not revive it.
        minted.used = true;
        let minted = minted.clone();
        self.save_call_state(&call.id, &state)?;
        if self.now >= minted.expires {
            return refuse("Its capability has expired.");
        }
        self.log(
            &call.tool,
            &Event::Redeemed { call_id: call.id.clone(), capability: minted.id.clone(), again: false },
        )?;
        Ok(Ok(self.permit(call, state.record, minted)))
    }

    /// The one place where a permit is made, and so where a consequential call's record is sent to disk.
    pub(crate) fn permit(&self, call: &ToolCall, record: String, minted: Minted) -> Permit {
        if minted.effect.is_consequential() {
            self.make_durable();
        }
        Permit {
            conversation: self.conversation.id().to_owned(),
            call: call.clone(),
            effect: minted.effect,
            reason: minted.reason,
            record,
            is_approved: minted.approver.is_some(),
            capability: minted.id,
            expires: self.after(self.guard.config().expiry.capability_seconds, SECOND),
        }
    }
}

impl Guard {
    /// The permit as a JWT, for a server that checks for itself against [`key_set`](Self::key_set).
    ///
    /// It holds the arguments themselves, so the server compares values and needs no canonical form.
    pub fn capability_token(&self, permit: &Permit) -> Result<String, Error> {
        let now = self.check_fresh(permit)?;
        let claims = json!({
            "iss": "sayso",
            "aud": permit.call.server.as_deref().unwrap_or("tools"),
            "sub": permit.conversation,
            "jti": permit.capability,
            "iat": now.as_second(),
            "exp": permit.expires.as_second(),
            "tool": permit.call.tool,
            "effect": permit.effect,
            "arguments": permit.call.arguments,
        });
        Ok(self.sign(TOKEN_TYPE, &claims))
    }

    /// The time now, if `permit` still holds.
    pub(crate) fn check_fresh(&self, permit: &Permit) -> Result<jiff::Timestamp, Error> {
        Some(self.now()).filter(|now| *now < permit.expires).ok_or(Error::PermitExpired)
    }
}
