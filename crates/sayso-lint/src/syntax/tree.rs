//! The small language that Python, JavaScript and TypeScript are lowered to, so that one analysis serves all three.

use std::rc::Rc;

/// A range of bytes in the source.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Span {
    pub start: usize,
    pub end: usize,
}

impl Span {
    pub fn text(self, source: &str) -> &str {
        source.get(self.start..self.end).unwrap_or_default()
    }
}

/// An expression, a statement or the target of an assignment.
#[derive(Clone)]
pub struct Expr<'a> {
    pub span: Span,
    pub kind: Kind<'a>,
}

#[derive(Clone)]
pub enum Kind<'a> {
    /// A string literal, without its quotes.
    Text(&'a str),
    /// Code that yields no text, such as a number. Its parts are still searched for messages.
    Inert(Vec<Expr<'a>>),
    Name(&'a str),
    /// What an import binds: the module, then the names inside it.
    Import(Vec<&'a str>),
    /// `a.b`, `a["b"]`, `a[0]` or `a.get("b")`.
    Member(Box<Expr<'a>>, &'a str),
    /// `a[i]`
    Index(Box<Expr<'a>>, Box<Expr<'a>>),
    Call(Box<Expr<'a>>, Vec<Field<'a>>),
    Record(Vec<Field<'a>>),
    List(Vec<Expr<'a>>),
    Spread(Box<Expr<'a>>),
    /// A string with interpolations.
    Template(Vec<Expr<'a>>),
    /// Operands of `+`, `%` or `|`: strings, lists, records or the steps of a chain.
    Combine(Vec<Expr<'a>>),
    And(Vec<Expr<'a>>),
    Or(Vec<Expr<'a>>),
    Not(Box<Expr<'a>>),
    /// The subject equals one of the candidates.
    Equals(Box<Expr<'a>>, Vec<Expr<'a>>),
    /// The subject is an instance of one of the classes.
    Instance(Box<Expr<'a>>, Vec<Expr<'a>>),
    /// `declares` is true where the names live only until the end of the block.
    Assign {
        target: Box<Expr<'a>>,
        value: Box<Expr<'a>>,
        declares: bool,
    },
    Block(Vec<Expr<'a>>),
    /// Conditions with their bodies, then what runs when none holds.
    If(Vec<(Expr<'a>, Expr<'a>)>, Option<Box<Expr<'a>>>),
    /// A loop or comprehension: its value is the list of its body's values.
    Loop {
        each: Option<Box<(Expr<'a>, Expr<'a>)>>,
        body: Box<Expr<'a>>,
    },
    /// A body that `break` leaves, and that does not repeat.
    Switch(Box<Expr<'a>>),
    /// A body and its handlers.
    Try(Box<Expr<'a>>, Vec<Expr<'a>>),
    Function(Rc<Function<'a>>),
    Return(Box<Expr<'a>>),
    Yield(Box<Expr<'a>>),
    Throw(Box<Expr<'a>>),
    Break,
    Continue,
}

/// A record's field or a call's argument. A positional argument, a spread and a computed key have no name.
#[derive(Clone)]
pub struct Field<'a> {
    pub name: Option<&'a str>,
    pub value: Expr<'a>,
}

pub struct Function<'a> {
    pub name: Option<&'a str>,
    pub is_method: bool,
    pub decorators: Vec<Expr<'a>>,
    /// Without the receiver.
    pub parameters: Vec<Parameter<'a>>,
    pub body: Expr<'a>,
}

pub struct Parameter<'a> {
    pub target: Expr<'a>,
    pub annotation: Option<&'a str>,
}

/// The one name of a method's receiver, `self` or `this`.
pub const RECEIVER: &str = "self";

impl<'a> Expr<'a> {
    /// The dotted path of a variable or of a field inside one.
    pub fn path(&self) -> Option<String> {
        match &self.kind {
            Kind::Name(name) => Some((*name).to_owned()),
            Kind::Member(base, key) => Some(format!("{}.{key}", base.path()?)),
            Kind::Index(base, index) => Some(format!("{}.[{}]", base.path()?, index.path()?)),
            _ => None,
        }
    }

    /// The word that a literal, a constant or an enumeration member spells: `"user"`, `USER`, `Role.USER.value`.
    pub fn word(&self) -> Option<&'a str> {
        match &self.kind {
            Kind::Member(base, "value") => base.word(),
            Kind::Text(word) | Kind::Name(word) | Kind::Member(_, word) => Some(word),
            _ => None,
        }
    }

    /// The variables that this target binds.
    pub fn bound_names(&self) -> Vec<&'a str> {
        match &self.kind {
            Kind::Name(name) => vec![name],
            Kind::Spread(inner) => inner.bound_names(),
            Kind::List(items) => items.iter().flat_map(Self::bound_names).collect(),
            Kind::Record(fields) => fields.iter().flat_map(|field| field.value.bound_names()).collect(),
            _ => Vec::new(),
        }
    }
}
