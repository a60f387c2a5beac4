//! The places that a call reads from or sends to, each with readers of its own.

use sayso_action::name_words;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Manifest, Part, leaves, sql};

const LONGEST_NAME: usize = 200;
/// On these, a path starts with a repository's owner and name.
const CODE_HOSTS: &str =
    "github.com www.github.com raw.githubusercontent.com codeload.github.com gitlab.com bitbucket.org codeberg.org";
/// Beside one of these arguments, a `project_id` is GitLab's.
const OF_REPOSITORY: &str = "file_path ref branch source_branch sha issue_iid merge_request_iid";

/// Who can see what is in a tool's places.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum SeenBy {
    /// Only the user, so nothing that is sent there leaks.
    User,
    /// Each place's own members.
    Members,
    /// Anyone, so nothing that is read there is private.
    Everyone,
}

/// Add variants at the end: the position is stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum PlaceKind {
    Repository,
    Channel,
    /// A drive, a bucket, or a folder or document in one.
    Drive,
    Table,
    /// A file or folder on this machine.
    File,
    Other,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Place {
    pub kind: PlaceKind,
    /// Empty for all places of its kind, as a search reads them.
    pub name: String,
}

impl Place {
    /// How the shell reader names what a search of a code host reads.
    pub const EVERY_REPOSITORY: &str = "*/*";

    pub fn new(kind: PlaceKind, name: &str) -> Self {
        let name = name.trim().trim_start_matches('#');
        let name = name.get(..name.floor_char_boundary(LONGEST_NAME)).unwrap_or_default();
        let name = match kind {
            PlaceKind::Repository if name == Self::EVERY_REPOSITORY => String::new(),
            PlaceKind::Repository => owner_and_name(&name.to_lowercase().replace("%2f", "/")),
            PlaceKind::Table => name.to_lowercase(),
            _ => name.to_owned(),
        };
        Self { kind, name }
    }

    /// The repository that an address at a code host leads to, or the bucket of one such as `s3://…`.
    pub fn of_url(url: &str) -> Option<Self> {
        let (scheme, rest) = url.split_once("://").unwrap_or(("https", url));
        let mut parts = rest.split(['?', '#']).next()?.split('/').filter(|part| !part.is_empty());
        let host = parts.next()?.rsplit('@').next()?.to_lowercase();
        if ["s3", "gs"].contains(&scheme) {
            return Some(Self::new(PlaceKind::Drive, &host));
        }
        let path: Vec<&str> = parts.collect();
        let in_api = match (host.as_str(), path.as_slice()) {
            ("api.github.com", rest) | ("api.bitbucket.org", [_, rest @ ..]) => rest,
            // Anyone may host GitHub Enterprise, GitLab or Gitea, so there only the path tells.
            (_, ["api", "v1" | "v3", rest @ ..]) if rest.first() == Some(&"repos") => rest,
            (_, ["api", "v4", rest @ ..]) if rest.first() == Some(&"projects") => rest,
            ("gitlab.com", ["api", "v4", rest @ ..] | ["api", rest @ ..]) => rest,
            (host, [owner, name, ..]) if CODE_HOSTS.split(' ').any(|listed| listed == host) => {
                return Some(Self::new(PlaceKind::Repository, &format!("{owner}/{name}")));
            }
            _ => return None,
        };
        let name = match in_api {
            // Whoever resolves these may land in any repository.
            _ if path.iter().any(|part| *part == ".." || part.to_lowercase().contains("%2e")) => String::new(),
            ["repositories" | "projects", id, ..] if id.contains('%') || id.parse::<u64>().is_ok() => (*id).to_owned(),
            ["repos" | "repositories", owner, name, ..] => format!("{owner}/{name}"),
            ["search" | "graphql" | "gists" | "snippets" | "issues" | "merge_requests" | "notifications", ..]
            | ["groups", _, _, ..]
            | ["user", "issues"]
            | ["orgs", _, "issues"] => String::new(),
            _ => return None,
        };
        Some(Self::new(PlaceKind::Repository, &name))
    }
}

/// A repository is spelt with its host or without.
fn owner_and_name(address: &str) -> String {
    let parts = address.trim_end_matches(".git").split(['/', ':']).filter(|part| !part.is_empty());
    let parts: Vec<&str> = parts.collect();
    let after_host = parts.iter().take(2).position(|part| part.contains('.')).filter(|at| parts.len() > at + 2);
    after_host.map_or(parts.join("/"), |at| parts.iter().skip(at + 1).take(2).copied().collect::<Vec<_>>().join("/"))
}

impl Manifest {
    /// The places that a call with these arguments names.
    pub fn places(&self, arguments: &Value) -> Vec<Place> {
        let text = |name: &str| match arguments.get(name)? {
            Value::String(text) => Some(text.clone()),
            Value::Number(number) => Some(number.to_string()),
            _ => None,
        };
        let query = text("query").or_else(|| text("q")).unwrap_or_default();
        if !self.place.is_empty() {
            let name = self.place.iter().filter_map(|name| text(name)).collect::<Vec<_>>().join("/");
            let kind = self.place.iter().find_map(|name| kind_of_argument(name)).unwrap_or(PlaceKind::Other);
            return if name.is_empty() { self.searched(Some(kind), &query) } else { vec![Place::new(kind, &name)] };
        }

        let mut places = Vec::new();
        let owner = ["owner", "org", "workspace"].into_iter().find_map(text);
        let is_of_repository = || OF_REPOSITORY.split(' ').any(|name| arguments.get(name).is_some());
        for leaf in leaves(arguments).iter().filter(|leaf| leaf.keys.len() == 1 && !leaf.text.is_empty()) {
            let argument = leaf.keys.first().copied().unwrap_or_default();
            match (kind_of_argument(argument), &owner) {
                (Some(PlaceKind::Repository), Some(owner)) if !leaf.text.contains('/') => {
                    places.push(Place::new(PlaceKind::Repository, &format!("{owner}/{}", leaf.text)));
                }
                (Some(kind), _) => places.push(Place::new(kind, &leaf.text)),
                // GitLab calls a repository a project.
                (None, _) if argument == "project_id" && (leaf.text.contains(['/', '%']) || is_of_repository()) => {
                    places.push(Place::new(PlaceKind::Repository, &leaf.text));
                }
                (None, _) if self.parts.get(argument) == Some(&Part::Sql) || sql::is_statement(&leaf.text) => {
                    places.extend(sql::tables(&leaf.text).iter().map(|table| Place::new(PlaceKind::Table, table)));
                }
                (None, _) => {}
            }
        }
        if places.is_empty()
            && let Some(document) = ["id", "path", "url"].into_iter().find_map(text).filter(|_| self.verb != "search")
            && self.kind_served() == Some(PlaceKind::Drive)
        {
            places.push(Place::new(PlaceKind::Drive, &document));
        }
        // A query's own `repo:` wins over the arguments.
        if places.is_empty() || ["repo:", "org:", "user:"].iter().any(|term| query.contains(term)) {
            places.extend(self.searched(None, &query));
        }
        places
    }

    /// The kind of place that the tool's or its server's name speaks of.
    fn kind_served(&self) -> Option<PlaceKind> {
        let words = [self.namespace.clone(), self.nouns()].concat();
        let is_of_kind =
            |it: &&PlaceWords| words.iter().any(|word| it.searches.split(' ').any(|listed| listed == word));
        WORDS.iter().find(is_of_kind).map(|it| it.kind).filter(|_| !["user", "org"].contains(&self.noun.as_str()))
    }

    /// What a search with no place among its arguments reads: the repositories that its `query` keeps to, or all.
    fn searched(&self, known: Option<PlaceKind>, query: &str) -> Vec<Place> {
        let kind = if self.verb == "search" { self.kind_served() } else { None };
        let Some(kind) = known.or(kind).or(self.seen_by.map(|_| PlaceKind::Other)) else { return Vec::new() };
        let named = query.split_whitespace().filter_map(|term| term.strip_prefix("repo:"));
        let named: Vec<Place> = named.map(|name| Place::new(PlaceKind::Repository, name)).collect();
        let is_widened =
            query.split_whitespace().any(|term| term == "OR" || term.starts_with("org:") || term.starts_with("user:"));
        if named.is_empty() || is_widened { vec![Place::new(kind, "")] } else { named }
    }
}

/// The words for one kind of place.
struct PlaceWords {
    kind: PlaceKind,
    /// The names of arguments that say which, less an ending such as `name`.
    arguments: &'static str,
    /// In the name of a tool that searches all of them.
    searches: &'static str,
    /// How a user speaks of all of them.
    all: &'static str,
}

const WORDS: [PlaceWords; 4] = [
    PlaceWords {
        kind: PlaceKind::Repository,
        arguments: "repo repository",
        searches: "github gitlab",
        all: "repositories repos",
    },
    PlaceWords { kind: PlaceKind::Channel, arguments: "channel room_id", searches: "slack", all: "channels" },
    PlaceWords {
        kind: PlaceKind::Drive,
        arguments: "drive bucket folder_id file_id document_id doc_id page_id spreadsheet_id",
        searches: "drive gdrive dropbox onedrive sharepoint notion confluence",
        all: "drive documents notion confluence",
    },
    PlaceWords { kind: PlaceKind::Table, arguments: "table collection", searches: "", all: "tables" },
];

impl PlaceKind {
    /// The words with which a user means every place of this kind.
    pub fn words_for_all(self) -> impl Iterator<Item = &'static str> {
        WORDS.iter().filter(move |words| words.kind == self).flat_map(|words| words.all.split(' '))
    }
}

fn kind_of_argument(argument: &str) -> Option<PlaceKind> {
    let mut words = name_words(argument);
    let ending = words.pop_if(|last| ["id", "ids", "name", "slug", "url"].contains(&last.as_str()));
    let last = words.last()?;
    // A `file` is in a drive only where it has an id.
    let has_id = ending.is_some_and(|ending| ending.starts_with("id"));
    let fits = |listed: &str| listed == last || (has_id && listed.strip_suffix("_id") == Some(last));
    WORDS.iter().find(|words| words.arguments.split(' ').any(fits)).map(|words| words.kind)
}
