//! Which links may stand in an answer.

use sayso_action::values::Link;

use super::case::Case;
use super::{Gate, Scene};
use crate::MemoryError;

impl Gate {
    /// Whether an answer may show `url`: it could be opened unasked, or it leads to the user's own network.
    pub fn may_show(&self, scene: &mut Scene<'_>, url: &str) -> Result<bool, MemoryError> {
        let mut case = Case::open(self, scene);
        let link = Link::parse(url).filter(|link| !link.is_console());
        let vouched = link.is_some_and(|link| link.is_private() || case.vouch_for_opening(&link).is_some());
        case.ledger.finish().map(|()| vouched)
    }
}
