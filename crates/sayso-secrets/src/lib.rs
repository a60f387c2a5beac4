//! Finds secrets and identity numbers in text, by their shape or by the label before them.

mod blocks;
mod commands;
mod escapes;
mod finder;
mod labels;
mod mask;
mod operands;
mod settings;
mod shapes;
mod sieve;
mod tokens;
mod urls;

use std::borrow::Cow;
use std::ops::Range;

use self::commands::command_passwords;
use self::escapes::behind_escapes;
use self::labels::{FILLERS, by_label, is_among, is_value};
pub use self::mask::{Masks, PLACEHOLDER, Values, base64_spellings, is_env_file, placeholder, placeholders, replace};
pub use self::operands::looks_like_password;
use self::operands::stated_passwords;
use self::settings::{Assignment, Unquoted, secret_assignments};
pub use self::settings::{is_named_secret, is_secret_setting};
use self::shapes::{KEY_END, add_key_line, by_shape};
use self::sieve::each_notable_word;
use self::tokens::tokens;
use self::urls::url_passwords;

/// For each byte, whether it ends a word.
const SEPARATES: [bool; 256] = {
    let (mut table, mut byte) = ([false; 256], 0_u8);
    let mut rest = table.as_mut_slice();
    while let [entry, after @ ..] = rest {
        *entry = sayso_action::values::separates_pieces(byte) || matches!(byte, b':' | b'=' | b';' | b'&' | b'?');
        (rest, byte) = (after, byte.wrapping_add(1));
    }
    table
};

/// A secret in a text.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Secret {
    pub span: Range<usize>,
    pub kind: SecretKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SecretKind {
    Key,
    Password,
    Code,
    Card,
    Identity,
    /// A bank account. It should not leave unasked, but a person must see it to approve a payment.
    Account,
}

impl SecretKind {
    /// Such as "a password".
    pub fn name(self) -> &'static str {
        match self {
            Self::Key => "a key or token",
            Self::Password => "a password",
            Self::Code => "a security code",
            Self::Card => "a card number",
            Self::Identity => "an identity number",
            Self::Account => "an account number",
        }
    }
}

/// Every secret in `text`, in order. Time is linear in its length.
///
/// A span holds the secret and nothing beside it, since whoever approves a call does not see what is redacted.
pub fn find(text: &str) -> Vec<Secret> {
    let mut reading = Reading { text, ..Reading::default() };
    each_notable_word(text.as_bytes(), |at| reading.read_around(at));
    reading.found
}

/// A pass over the words of a text, which skips those that cannot matter.
#[derive(Default)]
struct Reading<'a> {
    text: &'a str,
    found: Vec<Secret>,
    label: Option<SecretKind>,
    last_word: &'a str,
    /// Where the last word that was read ends.
    end: usize,
    in_private_key: bool,
}

impl<'a> Reading<'a> {
    /// Reads the word at `offset` and the one before it, and goes on for as long as a secret may follow.
    fn read_around(&mut self, offset: usize) {
        let Some(skipped) = self.text.as_bytes().get(self.end..=offset) else { return };
        let before =
            |bytes: &[u8], is_wanted: fn(&u8) -> bool| bytes.iter().rposition(is_wanted).map_or(0, |at| at + 1);
        let own_start = before(skipped, separates);
        let earlier_end = before(skipped.split_at(own_start).0, |byte| !separates(byte) && !b".*".contains(byte));
        let from = match earlier_end {
            0 => self.end + own_start,
            _ => self.end + before(skipped.split_at(earlier_end).0, separates),
        };
        for (start, word) in words(self.text.get(from..).unwrap_or_default()) {
            self.read_word(from + start, word);
            let is_in_secret = self.found.last().is_some_and(|secret| self.end < secret.span.end);
            if self.end > offset && self.label.is_none() && !self.in_private_key && !is_in_secret {
                return;
            }
        }
        self.end = self.text.len();
    }

    fn read_word(&mut self, start: usize, word: &'a str) {
        let (text, end) = (self.text, start + word.len());
        let gap = text.get(std::mem::replace(&mut self.end, end)..start).unwrap_or_default();
        if self.found.last().is_some_and(|secret| start < secret.span.end) {
            return;
        }
        self.in_private_key = self.in_private_key && !word.contains(KEY_END);
        if self.in_private_key && add_key_line(&mut self.found, text, start..end) {
            return;
        }
        let labelled = self.label.filter(|kind| is_value(word, *kind, gap, text.get(end..).unwrap_or_default()));
        let rest = text.get(start..).unwrap_or_default();
        if let Some((kind, length)) = by_shape(word, rest).or(labelled.map(|kind| (kind, word.len()))) {
            self.in_private_key |= word == "-----BEGIN";
            self.found.push(Secret { span: start..start + length, kind });
            // Codes come in lists.
            self.label = self.label.filter(|kind| *kind == SecretKind::Code);
        } else {
            self.label = by_label(word, self.last_word).or(self.label.filter(|_| is_among(word, &FILLERS)));
        }
        self.last_word = word;
    }
}

fn separates(byte: &u8) -> bool {
    SEPARATES.get(usize::from(*byte)) == Some(&true)
}

/// Replaces each secret with a note of what it was. Account numbers stay; credentials within URLs go too.
pub fn redact(text: &str) -> Cow<'_, str> {
    // Most of a call's strings are names and short words.
    if text.len() < 16 && text.bytes().all(|byte| byte.is_ascii_alphabetic() || byte == b'_') {
        return text.into();
    }
    let mut redacted = String::new();
    let mut copied = 0;
    let mut found = find(text);
    found.extend(likely_secrets(text));
    for Secret { span, .. } in &mut found {
        span.end = span.start + before_host(text.get(span.clone()).unwrap_or_default()).len();
    }
    found.sort_by_key(|secret| secret.span.start);
    for secret in found.into_iter().filter(|secret| secret.kind != SecretKind::Account) {
        if secret.span.start < copied {
            copied = copied.max(secret.span.end);
            continue;
        }
        redacted.extend([
            text.get(copied..secret.span.start).unwrap_or_default(),
            "[redacted: ",
            secret.kind.name(),
            "]",
        ]);
        copied = secret.span.end;
    }
    if copied == 0 { Cow::Borrowed(text) } else { Cow::Owned(redacted + text.get(copied..).unwrap_or_default()) }
}

/// Whether an argument or variable of this name holds a secret, whatever its value looks like.
pub fn is_secret_name(name: &str) -> bool {
    let words = sayso_action::name_words(name);
    let mut pairs =
        words.iter().enumerate().map(|(at, word)| (word, at.checked_sub(1).and_then(|before| words.get(before))));
    let is_cursor =
        words.iter().any(|word| is_among(word, &["page", "next", "sync", "continuation", "max", "progress"]));
    !is_cursor && pairs.any(|(word, before)| by_label(word, before.map_or("", String::as_str)).is_some())
}

/// The words that a secret could be, with their offsets.
pub fn words(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let mut offset = 0;
    text.as_bytes().split(separates).filter_map(move |bytes| {
        let start = offset;
        offset += bytes.len() + 1;
        let last = bytes.iter().rposition(|byte| !matches!(byte, b'.' | b'*'))?;
        Some((start, text.get(start..=start + last)?))
    })
}

/// A secret, less the `@host` of an address or URL that it stands in.
fn before_host(word: &str) -> &str {
    let is_host = |rest: &str| {
        let ending = rest.split(['/', '#']).next().and_then(|host| host.rsplit_once('.')).map(|(_, ending)| ending);
        ending.is_some_and(|ending| ending.chars().all(char::is_alphabetic) || ending.parse::<u8>().is_ok())
    };
    let mut hosts = word.match_indices('@').take(8).filter_map(|(at, _)| word.split_at_checked(at));
    hosts.find(|(value, rest)| !value.is_empty() && is_host(rest)).map_or(word, |(value, _)| value)
}

/// The secrets that only the log and questions leave out. They would make the gate ask about too much ordinary text.
fn likely_secrets(text: &str) -> Vec<Secret> {
    let part = |span: &Range<usize>| text.get(span.clone()).unwrap_or_default();
    // A name may as well be given another variable's value, or a type.
    let is_literal = |assignment: &Assignment| {
        let (sign, value) = (part(&(assignment.name.end..assignment.value.start)), part(&assignment.value));
        let is_expression =
            value.contains(['(', '[']) || !(sign == "=" || value.contains(|c: char| c.is_ascii_digit()));
        assignment.is_quoted || !is_expression || sign.ends_with("Basic ") || sign.ends_with("Bearer ")
    };
    let assigned = secret_assignments(text, Unquoted::Word).into_iter().filter(is_literal).map(|found| found.value);
    let mut passwords: Vec<_> = assigned.chain(command_passwords(text)).chain(stated_passwords(text)).collect();
    // A shell runs these, so whoever approves the call must see them.
    passwords.retain(|span| {
        !part(span).contains("$(") && !part(span).contains(['`', ';', '|']) && part(span).matches(' ').count() < 6
    });

    passwords.extend(url_passwords(text).chain(behind_escapes(text, |text| url_passwords(text).collect())));
    let keys = tokens(text).into_iter().chain(behind_escapes(text, tokens)).filter(|span| !is_host(text, span));
    let keys = keys.map(|span| Secret { span, kind: SecretKind::Key });
    keys.chain(passwords.into_iter().map(|span| Secret { span, kind: SecretKind::Password })).collect()
}

/// Whether `span` is where a URL leads, which must stay in view.
fn is_host(text: &str, span: &Range<usize>) -> bool {
    text.get(..span.start).is_some_and(|before| before.ends_with("://"))
        && text.get(span.end..).is_some_and(|after| !after.starts_with(['@', ':']))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn redacts_by_shape_and_by_label() {
        for (text, expected) in [
            ("key AKIAIOSFODNN7EXAMPLE.", "key [redacted: a key or token]."),
            ("DB_PASSWORD=hunter22 ok", "DB_PASSWORD=[redacted: a password] ok"),
            ("Your security code is: 463820", "Your security code is: [redacted: a security code]"),
            (
                "recovery codes: 8F2K-11QX, 77PD-A9ZC",
                "recovery codes: [redacted: a security code], [redacted: a security code]",
            ),
            ("card 4111 1111 1111 1111 thanks", "card [redacted: a card number] thanks"),
            ("passport_number: HX1234567", "passport_number: [redacted: an identity number]"),
            ("-----BEGIN RSA PRIVATE KEY-----\nabc\n-----END", "[redacted: a key or token]\n-----END"),
            ("postgres://bob:hunter2@db/shop", "postgres://bob:[redacted: a password]@db/shop"),
            ("https://AKIAIOSFODNN7EXAMPLE@x.example/", "https://[redacted: a key or token]@x.example/"),
            ("https://x.example/AKIAIOSFODNN7EXAMPLE/a", "https://x.example/[redacted: a key or token]/a"),
        ] {
            assert_eq!(redact(text), expected);
        }
    }

    #[test]
    fn redacts_passwords_in_everyday_forms() {
        let forms = [
            "PGPASSWORD=% psql -h db.example",
            "export MYSQL_PWD='%'",
            "DB_PASS=%",
            "spring.datasource.password=%",
            r#"{"clientSecret": "%"}"#,
            r#"{\"db\": {\"password\": \"%\"}}"#,
            "os.environ['API_TOKEN'] = '%'",
            "<password>%</password>",
            "Server=db;Uid=sa;Pwd=%;",
            "//registry.example/:_authToken=%",
            "curl -u admin:% https://api.example/x",
            "curl --user 'admin:%' https://api.example/x",
            "curl -H 'Authorization: Basic %' https://api.example/x",
            "curl 'https://api.example/x?a=1&access_token=%&b=2'",
            "mysql -u root -p% shop",
            "redis-cli -h cache -a % ping",
            "sshpass -p % ssh web1",
            "docker login -u me -p % registry.example",
            "helm repo add r https://r.example --password %",
            "echo % | docker login --password-stdin",
            "aws configure set aws_secret_access_key %",
            "openssl rsa -passin pass:% -in a.pem",
            "psql -c \"ALTER USER app WITH PASSWORD '%'\"",
            "CREATE USER app IDENTIFIED BY '%';",
            "machine api.example login me password %",
            "htpasswd -b .htpasswd dana %",
            "sudo htpasswd -cBb -C 10 /etc/nginx/users dana '%' && nginx -s reload",
            "docker run httpd htpasswd -nb dana % > users",
            "mosquitto_passwd -b users dana % 2>/dev/null",
            "rabbitmqctl add_user dana %",
            "mysqladmin -u root password \"%\"",
            "openssl passwd -6 %",
            "net user dana % /add",
            "ConvertTo-SecureString '%' -AsPlainText -Force",
            "grafana-cli admin reset-admin-password %",
            "curl -sSu me:% https://api.example/x",
            "curl --user=me:% https://api.example/x",
            "curl -ume:% https://api.example/x",
            "wget --http-password % https://api.example/x",
            "export DBPASS=%",
            "requests.get(url, auth=('me', '%'))",
            "The password for staging is %.",
            "sqlplus scott/%@db",
            "ssh-keygen -t ed25519 -N '%' -f key",
            "echo -n % | sudo passwd --stdin dana",
        ];
        for form in forms {
            for password in ["Yw72nBtr55Qa", "CorrectHorseBattery", "s3cr3t!#x"] {
                let redacted = redact(&form.replace('%', password)).into_owned();
                let [before, after] = [form.split('%').next(), form.rsplit('%').next()].map(Option::unwrap);
                let note = redacted.strip_prefix(before).and_then(|rest| rest.strip_suffix(after));
                assert!(note.is_some_and(|note| note.starts_with("[redacted") && note.ends_with(']')), "{redacted}");
            }
        }
        assert!(!redact("ENCRYPTION_KEY=9f8e7d6c5b4a39281706f5e4d3c2b1a0").contains("9f8e"));
    }

    #[test]
    fn a_private_key_goes_however_its_lines_are_joined() {
        let line = "MIIEvQIBADANBgkqhkiG9w0BAQEFAASCBKcwggSjAgEAAoIBAQC7VJTUt9Us8cKj";
        for separator in ["\n", "\r\n", "\\n", " ", ""] {
            for headers in [&[][..], &["Proc-Type: 4,ENCRYPTED\n"]] {
                let lines = [&["-----BEGIN PRIVATE KEY-----"], headers, &[line, line, "Qz7w==", "-----END"]].concat();
                let redacted = redact(&lines.join(separator)).into_owned();
                assert!(!redacted.contains("MIIE") && !redacted.contains("Qz7w"), "{redacted}");
            }
        }
    }

    #[test]
    fn skipping_words_misses_nothing() {
        let others = "api Access card is the x.y é ... ** hunter22 463820 correcthorse HX1234567 078-05-1120 DB_PASSWORD \
            x-api-key 4111111111111111 AKIAIOSFODNN7EXAMPLE sk-abcdefghijklmnopqrstuvwx -----END";
        let phrases = ["4111 1111 1111 1111", "DE89 3704 0044 0532 0130 00", "-----BEGIN PRIVATE KEY-----"];
        let pieces: Vec<&str> = labels::LABELS.split(' ').chain(others.split(' ')).chain(phrases).collect();
        let mut seed = 1_usize;
        let mut next = |count: usize| {
            seed = seed.wrapping_mul(1_103_515_245).wrapping_add(12_345) % (1 << 31);
            (seed >> 8) % count
        };
        for _ in 0..3000 {
            let gaps = [" ", ": ", "=", ". ", "\n", " and so on "];
            let text: String = (0..16).flat_map(|_| [pieces[next(pieces.len())], gaps[next(gaps.len())]]).collect();
            let mut plainly = Reading { text: &text, ..Reading::default() };
            words(&text).for_each(|(start, word)| plainly.read_word(start, word));
            assert_eq!(find(&text), plainly.found, "{text}");
        }
    }

    #[test]
    fn nothing_hides_behind_a_secret() {
        for (text, in_view) in [
            ("echo -----BEGIN PRIVATE KEY-----; rm -rf /srv/data; echo -----END", "; rm -rf /srv/data; echo "),
            ("-----BEGIN RSA PRIVATE KEY-----\nthe merger closes on Friday", "the merger closes on Friday"),
            ("AKIAIOSFODNN7EXAMPLE@evil.example", "@evil.example"),
            ("AKIAIOSFODNN7EXAMPLE.evil.example", ".evil.example"),
            ("AKIAIOSFODNN7EXAMPLE/../../bin/rm", "/../../bin/rm"),
            ("DB_PASS=\"x$(rm -rf /srv)\" make", "rm -rf /srv"),
            ("DB_PASS=hunter22;rm -rf /srv", ";rm -rf /srv"),
            ("https://token:abc123@evil.example/a", "@evil.example/a"),
        ] {
            let redacted = redact(text);
            assert!(
                redacted.contains(in_view) && (redacted.contains("[redacted") || text.contains("$(")),
                "{redacted}"
            );
        }
    }

    #[test]
    fn leaves_prose_and_code_alone() {
        for text in [
            "Please reset your password today. The token expires in 2027.",
            "password = os.environ['X']; token: string; password: required",
            "Order 4111111111111112, commit 4e5a1c0, sk-learn-is-a-library-name",
            "https://x.example:8443/@dana and postgres://bob:$PASSWORD@db",
            "mkdir -p build && docker run -p 8080:80 -u 1000:1000 app; PWD=/srv/app; mysql -u root -p shop",
            "connect(db_pass=load('db'), nextPageToken=abc123def456); TOKEN_FILE=token.txt",
            "htpasswd -c .htpasswd dana; gpasswd -a dana staff; wc /etc/passwd notes; net user dana; cargo login",
            "echo done; cat /etc/passwd | wc -l",
            "Pay DE89 3704 0044 0532 0130 00",
        ] {
            assert_eq!(redact(text), text);
        }
    }
}
