//! libpq's password file, whose lines are `host:port:database:user:password`.

use tokio_postgres::Config;
use tokio_postgres::config::Host;

/// The password of the first line that fits the first server of `config`.
pub(super) fn password(file: &str, config: &Config) -> Option<String> {
    let host = match config.get_hosts().first() {
        Some(Host::Tcp(name)) => name.as_str(),
        _ => "localhost",
    };
    let (port, user) = (config.get_ports().first().unwrap_or(&5432).to_string(), config.get_user().unwrap_or_default());
    let wanted = [host, &port, config.get_dbname().unwrap_or(user), user];
    let lines = file.trim_start_matches('\u{feff}').lines().filter(|line| !line.starts_with('#'));
    let fits = |fields: &Vec<String>| fields.iter().zip(wanted).all(|(field, wanted)| field == "*" || field == wanted);
    lines.map(fields).filter(fits).find_map(|fields| fields.into_iter().nth(wanted.len()))
}

fn fields(line: &str) -> Vec<String> {
    let (mut fields, mut field, mut letters) = (Vec::new(), String::new(), line.chars());
    while let Some(letter) = letters.next() {
        match letter {
            '\\' => field.extend(letters.next()),
            ':' => fields.push(std::mem::take(&mut field)),
            _ => field.push(letter),
        }
    }
    fields.push(field);
    fields
}

#[cfg(test)]
mod tests {
    use super::super::address::Address;

    #[test]
    fn a_url_that_was_written_for_libpq_is_usable() {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, "# mine\r\n\r\nother:*:*:*:no\r\nlocalhost:5432:*:ann:a\\:b\r\n").unwrap();
        let url = format!("postgresql://ann@localhost/shop?client_encoding=latin1&passfile={}", file.path().display());
        let address = Address::parse(&format!("{url}&gssencmode=disable")).unwrap();
        assert_eq!(address.config.get_password(), Some(&b"a:b"[..]));
        assert!(Address::parse(&format!("{url}&gssencmode=require")).is_err());
    }
}
