//! Which of the granted scopes a request needs.

/// Asks for a refresh token, which a server never needs.
pub(crate) const OFFLINE_ACCESS: &str = "offline_access";

const READING: [&str; 3] = ["read", "readonly", "view"];
const ACTING: [&str; 9] = ["write", "send", "create", "update", "modify", "delete", "post", "manage", "admin"];

pub(crate) fn for_acting(granted: &str) -> String {
    granted.split_whitespace().filter(|scope| *scope != OFFLINE_ACCESS).collect::<Vec<_>>().join(" ")
}

/// Drops `mail:send` only where `mail:read` was granted too: alone, it may be what allows reading.
pub(crate) fn for_reading(granted: &str) -> String {
    let readable: Vec<_> = granted.split_whitespace().filter_map(|scope| subject(scope, &READING)).collect();
    let needed = |scope: &&str| subject(scope, &ACTING).is_none_or(|subject| !readable.contains(&subject));
    for_acting(granted).split_whitespace().filter(needed).collect::<Vec<_>>().join(" ")
}

/// The other words of a scope that has one of `verbs`.
fn subject(scope: &str, verbs: &[&str]) -> Option<Vec<String>> {
    let words = scope.split(|letter: char| !letter.is_alphanumeric()).map(str::to_lowercase);
    let (found, rest): (Vec<_>, Vec<_>) = words.partition(|word| verbs.contains(&word.as_str()));
    (!found.is_empty()).then_some(rest)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reading_drops_only_scopes_that_have_a_reading_twin() {
        assert_eq!(for_reading("mcp mail:read mail:send files:write offline_access"), "mcp mail:read files:write");
        assert_eq!(for_reading("read write"), "read");
        assert_eq!(for_reading("Mail.Read Mail.Send read:org admin:org repo"), "Mail.Read read:org repo");
    }
}
