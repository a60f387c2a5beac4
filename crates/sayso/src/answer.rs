//! The model's answer on its way to the user.

use std::borrow::Cow;

use crate::{Conversation, defuse};

impl Conversation {
    /// `answer` with each link and image made inert that could carry data out: `https[:]//drop[.]test/?d=1`.
    ///
    /// A link stays if the user gave it, the gate would let it be opened, or it is private. Code stays as it is.
    pub fn defuse<'a>(&self, answer: &'a str) -> Cow<'a, str> {
        defuse(answer, |url| self.may_show(url))
    }

    /// Whether [`defuse`](Self::defuse) leaves a link alone. On a failure it does not.
    pub fn may_show(&self, url: &str) -> bool {
        let is_vouched = || self.step(|step| step.gate(|gate, scene| gate.may_show(scene, url))).unwrap_or(false);
        // A renderer may drop white space, and join what follows to the link.
        !self.guard().enforces() || (!url.contains(char::is_whitespace) && is_vouched())
    }
}
