//! One caller of the gateway: its tenant, and the servers and tools that it has.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use globset::{GlobBuilder, GlobMatcher};
use sayso::Guard;
use sayso::config::TenantName;

/// Someone whom the gateway serves.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Caller {
    pub(crate) name: Arc<str>,
    pub(crate) tenant: TenantName,
    /// None where no callers are configured.
    pub(crate) may_use: Option<Arc<[Usable]>>,
}

#[derive(Clone)]
pub(crate) struct Usable {
    server: GlobMatcher,
    /// None for the whole server.
    tool: Option<GlobMatcher>,
}

impl Caller {
    /// The user of this machine, who has every server.
    pub fn local() -> Self {
        Self { name: "local".into(), tenant: TenantName::default(), may_use: None }
    }

    /// `local`, `key:NAME` or `user:SUBJECT`: no token can take the name of a key.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Whether this is the user of this machine.
    pub fn is_local(&self) -> bool {
        self.may_use.is_none()
    }

    /// The Guard of the caller's tenant. The user of this machine keeps the one that they started.
    pub fn guard(&self, serving: &Guard) -> Result<Guard, sayso::Error> {
        if self.is_local() { Ok(serving.clone()) } else { serving.for_tenant(self.tenant.as_str()) }
    }

    /// The conversation that the caller knows as `id`. No caller can name another's.
    pub fn conversation(&self, id: &str) -> String {
        match self.may_use {
            None => id.to_owned(),
            Some(_) => format!("{}/{id}", self.name.replace('%', "%25").replace('/', "%2F")),
        }
    }

    /// Whether the caller has `tool` of `server`; with no tool, whether it has anything of that server.
    pub fn may_use(&self, server: &str, tool: Option<&str>) -> bool {
        self.any(server, |usable| usable.tool.as_ref().zip(tool).is_none_or(|(pattern, tool)| pattern.is_match(tool)))
    }

    /// Whether the caller has the whole server, with its resources and prompts.
    pub fn may_use_all(&self, server: &str) -> bool {
        self.any(server, |usable| usable.tool.is_none())
    }

    fn any(&self, server: &str, fits: impl Fn(&Usable) -> bool) -> bool {
        self.may_use.as_ref().is_none_or(|all| all.iter().any(|usable| usable.server.is_match(server) && fits(usable)))
    }
}

impl Usable {
    pub fn parse(pattern: &str) -> Result<Self, globset::Error> {
        let compile = |part| GlobBuilder::new(part).build().map(|glob| glob.compile_matcher());
        let (server, tool) = pattern.split_once('/').map_or((pattern, None), |(server, tool)| (server, Some(tool)));
        Ok(Self { server: compile(server)?, tool: tool.map(compile).transpose()? })
    }

    fn patterns(&self) -> (&str, Option<&str>) {
        (self.server.glob().glob(), self.tool.as_ref().map(|tool| tool.glob().glob()))
    }
}

impl PartialEq for Usable {
    fn eq(&self, other: &Self) -> bool {
        self.patterns() == other.patterns()
    }
}

impl Eq for Usable {}

impl Hash for Usable {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.patterns().hash(hasher);
    }
}

impl fmt::Debug for Usable {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.patterns().fmt(formatter)
    }
}
