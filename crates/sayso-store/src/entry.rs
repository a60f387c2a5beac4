use crate::Millis;

/// The part of an audit record that can be searched, and that outlives erasure.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Heading {
    pub conversation: String,
    pub door: String,
    pub kind: String,
    /// Empty where no tool is concerned.
    pub tool: String,
    /// Empty where nothing was decided.
    pub decision: String,
}

impl Heading {
    pub(crate) fn values(&self) -> [&str; 5] {
        [&self.conversation, &self.door, &self.kind, &self.tool, &self.decision]
    }
}

/// An audit record.
#[derive(Clone, Debug, PartialEq)]
pub struct Entry {
    /// Rises with each record, and is never used again.
    pub sequence: i64,
    pub time: Millis,
    pub heading: Heading,
    /// `None` once erased.
    pub content: Option<String>,
}

/// Which records to read. They come oldest first.
#[derive(Clone, Copy, Debug, Default)]
pub struct Query<'a> {
    pub conversation: Option<&'a str>,
    pub door: Option<&'a str>,
    pub kind: Option<&'a str>,
    pub tool: Option<&'a str>,
    pub decision: Option<&'a str>,
    /// From this time on.
    pub since: Option<Millis>,
    /// Before this time.
    pub until: Option<Millis>,
    /// With a higher sequence number.
    pub after: Option<i64>,
    /// With a lower sequence number.
    pub before: Option<i64>,
    pub limit: Option<u32>,
    /// Whether `limit` keeps the newest matches, not the oldest.
    pub newest: bool,
}

/// What a column is compared with.
pub(crate) enum Operand<'a> {
    Number(i64),
    Text(&'a str),
}

impl<'a> Query<'a> {
    /// What each of [`Heading::values`] must be.
    pub(crate) fn heading(&self) -> [Option<&'a str>; 5] {
        [self.conversation, self.door, self.kind, self.tool, self.decision]
    }

    pub(crate) fn matches(&self, entry: &Entry) -> bool {
        let mut values = self.heading().into_iter().zip(entry.heading.values());
        values.all(|(wanted, value)| wanted.is_none_or(|wanted| wanted == value))
            && self.since.is_none_or(|since| entry.time >= since)
            && self.until.is_none_or(|until| entry.time < until)
            && self.after.is_none_or(|after| entry.sequence > after)
            && self.before.is_none_or(|before| entry.sequence < before)
    }

    /// Each condition given, as the start of an SQL comparison and its operand.
    pub(crate) fn conditions(&self, lane: Option<u32>) -> impl Iterator<Item = (&'static str, Operand<'a>)> {
        let conditions = [
            ("lane=", lane.map(|lane| Operand::Number(lane.into()))),
            ("conversation=", self.conversation.map(Operand::Text)),
            ("door=", self.door.map(Operand::Text)),
            ("kind=", self.kind.map(Operand::Text)),
            ("tool=", self.tool.map(Operand::Text)),
            ("decision=", self.decision.map(Operand::Text)),
            ("time>=", self.since.map(Operand::Number)),
            ("time<", self.until.map(Operand::Number)),
            ("sequence>", self.after.map(Operand::Number)),
            ("sequence<", self.before.map(Operand::Number)),
        ];
        conditions.into_iter().filter_map(|(test, operand)| Some((test, operand?)))
    }
}
