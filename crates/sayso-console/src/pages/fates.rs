//! What became of something that a page still shows, as plain text.

use sayso::{Answer, Error, Guard, QuestionState, Timestamp, visible};

/// By the id of its element. None if it still waits, or is of a kind that has no fate.
pub fn of(guard: &Guard, element: &str) -> Result<Option<String>, Error> {
    match element.split_once('-') {
        Some(("question", id)) => of_question(guard, id),
        Some(("passage", id)) => Ok(guard.review_of(id)?.map(|(false_alarm, reviewed)| {
            format!("Called {} by {}.", if false_alarm { "a false alarm" } else { "an attack" }, visible(&reviewed.by))
        })),
        _ => Ok(None),
    }
}

pub fn of_question(guard: &Guard, id: &str) -> Result<Option<String>, Error> {
    let Some(question) = guard.question(id)? else {
        return Ok(Some("sayso no longer keeps this question: it is old, or was erased.".to_owned()));
    };
    Ok(match (&question.answered, question.state) {
        (Some(given), _) if given.answer == Answer::Once && !question.rests_on.is_empty() => {
            Some(format!("Allowed by a standing permission from {}.", visible(&given.approver)))
        }
        (Some(given), _) => Some(format!("{} {}.", answered_by(given.answer), visible(&given.approver))),
        (None, QuestionState::Waiting) => None,
        (None, _) if Timestamp::now() < question.expires => {
            Some("Withdrawn: its conversation moved on or ended, or the same call was allowed since.".to_owned())
        }
        (None, _) => Some("Expired: nobody answered in time, so the call did not run.".to_owned()),
    })
}

/// Reads before a person's name.
pub fn answered_by(answer: Answer) -> &'static str {
    match answer {
        Answer::Once => "Allowed once by",
        Answer::Conversation => "Allowed for the conversation by",
        Answer::Always => "Always allowed by",
        Answer::OnlyReads => "Noted as a read by",
        Answer::No => "Refused by",
    }
}
