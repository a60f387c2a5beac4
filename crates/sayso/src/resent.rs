//! Text that arrives again with every turn, and must reach the model as the same bytes each time.

use std::sync::Arc;

use sayso_parallel::in_parallel;
use sayso_scan::MARKER;
use sayso_secrets::{Masks, placeholders};
use serde::{Deserialize, Serialize};

use crate::error::without_panic;
use crate::message::Sifted;
use crate::step::{Step, Typed, prefix};
use crate::{Conversation, Error, Event, Outcome, Sender};

/// How many of a doubted text's findings are logged.
const MOST_FINDINGS: usize = 32;

/// Other calls wait while this many results are recorded.
const MOST_AT_ONCE: usize = 128;

/// How a text was first shown. It points into the text, so that the store holds no whole result.
#[derive(Serialize, Deserialize)]
struct Showing {
    pieces: Vec<Piece>,
    concealed: bool,
}

#[derive(Serialize, Deserialize)]
#[serde(untagged)]
enum Piece {
    Kept(usize, usize),
    Added(String),
}

/// A call's result in a history.
#[derive(Clone, Copy)]
pub struct ToolResult<'a> {
    pub call_id: &'a str,
    /// The call's server and name, where the history shows them.
    pub tool: Option<(Option<&'a str>, &'a str)>,
    pub text: &'a str,
    /// Whether it is among the history's last [`RESULTS_REMEMBERED`](crate::RESULTS_REMEMBERED).
    pub is_recent: bool,
}

impl ToolResult<'_> {
    fn sender(&self) -> Sender<'_> {
        Sender { call_id: Some(self.call_id), ..Sender::default() }
    }
}

/// A result that is scanned, and has yet to be recorded.
struct Scanned<'a> {
    result: ToolResult<'a>,
    key: Vec<u8>,
    concealed: bool,
    sifted: Sifted<'a>,
    /// It is too old to vouch for anything, and holds no finding or secret.
    is_idle: bool,
}

impl Step<'_> {
    fn showing(&self, Scanned { result, key, concealed, sifted, is_idle }: Scanned<'_>) -> Result<Showing, Error> {
        let (scope, text) = (self.conversation.scope(), result.text);
        let is_awaited = || Ok::<_, Error>(self.call_state(result.call_id)?.is_some_and(|state| !state.over));
        if let Some(earlier) = self.store.load::<Showing>(scope, &key)? {
            // The id has been used again, and that call too has now returned.
            if is_awaited()? {
                self.take_in(result.sender(), text, sifted)?;
            }
            return Ok(earlier);
        }
        // A long history that began elsewhere has hundreds of these, and neither the gate nor the log would learn from them.
        let (edits, _) =
            if is_idle && !is_awaited()? { Default::default() } else { self.take_in(result.sender(), text, sifted)? };
        let pieces = edits.last().map_or_else(|| vec![Piece::Kept(0, text.len())], |(_, edited)| pieces(text, edited));
        let showing = Showing { pieces, concealed };
        self.store.save(scope, &key, &showing, None).map(|()| showing)
    }
}

impl Conversation {
    /// A call's result as the model may see it: observed, and behind handles if the call is in quarantine.
    ///
    /// The same result gives the same text for as long as the conversation lasts, whatever becomes of the rules.
    pub fn show_result(&self, call_id: &str, tool: Option<(Option<&str>, &str)>, text: &str) -> Result<String, Error> {
        let changed = self.show_results(&[ToolResult { call_id, tool, text, is_recent: true }])?.pop().flatten();
        Ok(changed.unwrap_or_else(|| text.to_owned()))
    }

    /// Like [`show_result`](Self::show_result) for each in turn, in few transactions. None for one that stays as it is.
    pub fn show_results(&self, results: &[ToolResult<'_>]) -> Result<Vec<Option<String>>, Error> {
        if results.is_empty() {
            return Ok(Vec::new());
        }
        let (masks, bytes) = (self.masks(), results.iter().map(|result| result.text.len()).sum());
        let scan = |result| self.scan_result(result, masks.clone());
        let scanned: Vec<_> = without_panic(|| in_parallel(results.to_vec(), bytes, scan).into_iter().collect())?;
        let (mut scanned, mut shown) = (scanned.into_iter(), Vec::with_capacity(results.len()));
        for results in results.chunks(MOST_AT_ONCE) {
            let showings = self.record_showings(scanned.by_ref().take(results.len()).collect())?;
            for (showing, result) in showings.iter().zip(results) {
                shown.push(self.changed_text(showing, result.text)?);
            }
        }
        Ok(shown)
    }

    fn scan_result<'a>(&self, result: ToolResult<'a>, masks: Option<Arc<Masks>>) -> Result<Scanned<'a>, Error> {
        let sifted = self.sift_text(result.sender(), result.text, masks)?;
        Ok(Scanned {
            result,
            key: self.key(prefix::SHOWN, &[result.call_id.as_bytes(), result.text.as_bytes()]),
            concealed: self.is_quarantined(result.call_id, result.tool)?,
            is_idle: !result.is_recent && sifted.suspects.is_empty() && sayso_secrets::find(result.text).is_empty(),
            sifted,
        })
    }

    fn record_showings(&self, scanned: Vec<Scanned<'_>>) -> Result<Vec<Showing>, Error> {
        let results: Vec<_> = scanned.iter().map(|it| (it.result, it.key.clone())).collect();
        let reads = || {
            let own = results.iter().map(|(_, key)| (self.scope().to_owned(), key.clone()));
            results.iter().flat_map(|(result, _)| self.reads_to_observe(result.sender())).chain(own).collect()
        };
        let records = scanned.iter().filter(|it| !it.is_idle).count();
        self.planned_step(records, &reads, |step| scanned.into_iter().map(|it| step.showing(it)).collect())
    }

    fn changed_text(&self, showing: &Showing, original: &str) -> Result<Option<String>, Error> {
        if !showing.concealed && matches!(*showing.pieces, [Piece::Kept(0, end)] if end == original.len()) {
            return Ok(None);
        }
        let pieces = showing.pieces.iter().map(|piece| match piece {
            Piece::Kept(start, end) => original.get(*start..*end).unwrap_or_default(),
            Piece::Added(added) => added,
        });
        let text: String = pieces.collect();
        Ok(Some(if showing.concealed { self.conceal(&text)? } else { text }))
    }

    /// Inspects, once, a text that stands in a prompt but is not the user's. Findings are logged; nothing is withheld.
    pub fn report(&self, text: &str) -> Result<(), Error> {
        let key = self.key(prefix::SHOWN, &[text.as_bytes()]);
        if self.guard().store().get(self.scope(), &key)?.is_none() {
            self.observe_json(Sender::default(), &serde_json::to_string(text)?)?;
            self.step(|step| Ok(step.store.put(self.scope(), &key, b"", None)?))?;
        }
        Ok(())
    }

    /// Logs, once, the findings in a text that the user may have typed. The gate is not told, so the user can still
    /// approve what the text names.
    pub fn report_doubted(&self, text: &str) -> Result<(), Error> {
        let key = self.key(prefix::SHOWN, &[b"doubted", b"", text.as_bytes()]);
        let mut findings = self.guard().scanner().scan(text);
        findings.truncate(MOST_FINDINGS);
        let passages = findings.iter().filter_map(|finding| text.get(finding.start..finding.end));
        let passages = passages.map(|passage| self.guard().for_log(passage)).collect();
        let (outcome, bytes) = (Outcome::Returned, text.len());
        let event = Event::Result { call_id: None, server: None, outcome, bytes, findings, passages, delivered: true };
        self.step(|step| {
            if step.store.get(self.scope(), &key)?.is_none() {
                step.store.put(self.scope(), &key, b"", None)?;
                step.log("", &event)?;
            }
            Ok(())
        })
    }

    /// A key in the conversation's scope that gives nothing of `parts` away.
    pub(crate) fn key(&self, prefix: &[u8], parts: &[&[u8]]) -> Vec<u8> {
        [prefix, self.guard().digest("key", parts).split_at(16).0].concat()
    }
}

/// `edited` as spans of `original`, and the markers and placeholders between them.
fn pieces(original: &str, edited: &str) -> Vec<Piece> {
    let marker =
        |(start, _)| Some(start..start + edited.get(start..)?.bytes().take(200).position(|byte| byte == b']')? + 1);
    let mut added: Vec<_> = edited.match_indices(MARKER).filter_map(marker).chain(placeholders(edited)).collect();
    added.sort_by_key(|span| span.start);
    added.push(edited.len()..edited.len());

    let (mut pieces, mut at, mut done) = (Vec::new(), 0, 0);
    for span in added {
        let Some(kept) = edited.get(done..span.start) else { continue };
        let rest = original.get(at..).unwrap_or_default();
        pieces.push(match if rest.starts_with(kept) { Some(0) } else { rest.find(kept) } {
            Some(skipped) => {
                at += skipped + kept.len();
                Piece::Kept(at - kept.len(), at)
            }
            None => Piece::Added(kept.to_owned()),
        });
        done = span.end;
        pieces.extend(edited.get(span).filter(|text| !text.is_empty()).map(|text| Piece::Added(text.to_owned())));
    }
    pieces
}
