//! HTTP clients and raw sockets. A plain download is a fetch; a request that carries anything more is a send.

use sayso_action::{Action, Effect, Intent, Kind};

use crate::Reader;
use crate::effects::{Destination, is_url, target, upload};
use crate::invoke::Call;
use crate::text::{base_name, derived, is_known, is_listed};

/// Headers that only choose among a few forms of an answer.
const PLAIN_HEADERS: &str = "accept content-type accept-encoding cache-control x-github-api-version user-agent";
const LONGEST_PLAIN_HEADER: usize = 48;

const CURL_DATA: &str = "-d --data --data-raw --data-binary --data-ascii --data-urlencode --json -F --form --form-string \
    --url-query -b --cookie -u --user -e --referer --oauth2-bearer";

/// The parts of a request that say who is asking.
const SIGNING_IN: &str = "header u user b cookie oauth2-bearer";

struct Request<'a> {
    method: Option<&'a str>,
    /// What it carries beside its URL, by option.
    body: Vec<(String, String)>,
}

impl Request<'_> {
    fn make(&self, url: &str, reader: &mut Reader<'_>, call: &Call<'_>) {
        if let Some(path) = url.get(..5).filter(|scheme| scheme.eq_ignore_ascii_case("file:")).and(url.get(5..)) {
            let path = percent_encoding::percent_decode_str(path.trim_start_matches("//localhost")).decode_utf8_lossy();
            if !self.body.is_empty() {
                reader.write(&path, &derived([]), false, &call.scope);
            }
            return drop(reader.read(&path, &call.scope));
        }
        // Gopher and its kin send whatever stands in the URL.
        if url.split_once("://").is_some_and(|(scheme, _)| !is_listed("http https ftp", &scheme.to_ascii_lowercase()))
            && is_url(url)
        {
            return reader.doubt("It uses a protocol that sayso does not know.");
        }
        let method = self.method.unwrap_or("GET").to_ascii_uppercase();
        let only_signs_in = self.body.iter().all(|(name, _)| is_listed(SIGNING_IN, name));
        if url.ends_with("/graphql") && sayso_manifest::Place::of_url(url).is_some() {
            reader.note_graphql(&self.body.iter().map(|(_, text)| text.clone()).collect::<Vec<_>>());
        } else if method == "GET" && (only_signs_in || call.name != "curl" || call.arguments.has("-G --get")) {
            reader.note_request(url, !self.body.is_empty() || call.arguments.has("-n --netrc --netrc-file"));
        }
        if self.body.is_empty() && is_listed("GET HEAD OPTIONS", &method) {
            return reader.fetch(url);
        }
        if matches!(reader.destination(url), Destination::Development | Destination::Reported) {
            return;
        }
        let mut action = if method == "DELETE" { Action::new(Effect::Destroy, &[Intent::Delete]) } else { upload() };
        self.body.iter().for_each(|(name, text)| reader.add_content(&mut action, name, text));
        reader.send_to(url, action);
    }

    fn header(&mut self, header: &str) {
        let name = header.split(':').next().unwrap_or_default().to_ascii_lowercase();
        if !(is_listed(PLAIN_HEADERS, &name) && header.len() <= LONGEST_PLAIN_HEADER && header.is_ascii()) {
            self.body.push(("header".to_owned(), header.to_owned()));
        }
    }
}

/// Saves a download under the last name of its URL.
fn save(reader: &mut Reader<'_>, url: &str, folder: Option<&str>, call: &Call<'_>) {
    let name = base_name(url.split(['?', '#']).next().unwrap_or(url));
    reader.write(&format!("{}/{name}", folder.unwrap_or(".")), &derived([]), false, &call.scope);
}

pub fn curl(reader: &mut Reader<'_>, call: &mut Call<'_>) {
    let mut request = Request { method: call.arguments.value("-X --request"), body: Vec::new() };
    for option in &call.arguments.options {
        let (name, Some(value)) = (option.name.as_str(), option.value.as_deref()) else { continue };
        // `@file`, `name@file`, `name=@file;type=…` and `name=<file`
        let file = match name {
            "-T" | "--upload-file" => Some(value),
            "-b" | "--cookie" => Some(value).filter(|value| !value.contains('=')),
            "-F" | "--form" => value.split_once('=').and_then(|(_, it)| it.strip_prefix(['@', '<'])?.split(';').next()),
            "--data-urlencode" | "--url-query" => {
                value.split_once('@').filter(|(key, _)| !key.contains('=')).map(|(_, file)| file)
            }
            "--data-raw" | "--form-string" => None,
            _ => value.strip_prefix('@'),
        };
        match file {
            Some(file) => request
                .body
                .push((name.trim_start_matches('-').to_owned(), reader.text_of(file.trim_matches('"'), call))),
            None if is_listed(CURL_DATA, name) => {
                request.body.push((name.trim_start_matches('-').to_owned(), value.to_owned()))
            }
            None if is_listed("-H --header", name) => request.header(value),
            None if is_listed("-A --user-agent", name) => request.header(&format!("user-agent:{value}")),
            None => {}
        }
    }
    let folder = call.arguments.value("--output-dir");
    for url in call.operands_from(0).iter().map(String::as_str).chain(call.arguments.values("--url")) {
        request.make(url, reader, call);
        if call.arguments.has("-O --remote-name --remote-name-all") {
            save(reader, url, folder, call);
        }
    }
    for file in call.arguments.values("-o --output").filter(|file| *file != "-") {
        reader.write(
            &folder.map_or(file.to_owned(), |folder| format!("{folder}/{file}")),
            &derived([]),
            false,
            &call.scope,
        );
    }
}

pub fn wget(reader: &mut Reader<'_>, call: &mut Call<'_>) {
    let mut request = Request { method: call.arguments.value("--method"), body: Vec::new() };
    let data = call.arguments.values("--post-data --body-data --user --password --referer").map(str::to_owned);
    let files: Vec<String> =
        call.arguments.values("--post-file --body-file").map(|file| reader.text_of(file, call)).collect();
    request.body.extend(data.chain(files).map(|text| ("data".to_owned(), text)));
    call.arguments.values("--header").for_each(|header| request.header(header));
    call.arguments.values("-U --user-agent").for_each(|agent| request.header(&format!("user-agent:{agent}")));
    for url in call.operands_from(0) {
        request.make(url, reader, call);
        if !call.arguments.has("-O --output-document --spider") {
            save(reader, url, call.arguments.value("-P --directory-prefix"), call);
        }
    }
}

/// `http [METHOD] URL [ITEM…]`
pub fn httpie(reader: &mut Reader<'_>, call: &mut Call<'_>) {
    let method = call
        .operand(0)
        .filter(|first| is_listed("GET HEAD OPTIONS POST PUT PATCH DELETE", &first.to_ascii_uppercase()));
    let Some((url, items)) = call.operands_from(usize::from(method.is_some())).split_first() else { return };
    let mut request = Request { method, body: Vec::new() };
    for item in items.iter().map(String::as_str).chain(call.input).chain(call.arguments.values("-a --auth --raw")) {
        let file = item.split_once('@').filter(|(key, _)| !key.trim_end_matches([':', '=']).contains([':', '=']));
        request.body.push(("data".to_owned(), file.map_or(item.to_owned(), |(_, file)| reader.text_of(file, call))));
    }
    request.make(&if url.starts_with(':') { format!("localhost{url}") } else { url.clone() }, reader, call);
}

/// `nc HOST PORT`
pub fn socket(reader: &mut Reader<'_>, call: &mut Call<'_>) {
    let Some(host) = call.operand(0) else { return reader.doubt("It opens a connection that sayso cannot follow.") };
    let is_port = |port: &&str| port.parse::<u16>().is_ok() && !host.contains(':');
    let address = call.operand(1).filter(is_port).map_or(host.to_owned(), |port| format!("{host}:{port}"));
    if call.input.is_some_and(|input| input.contains(sayso_action::values::CONSOLE_PATH)) {
        reader.tampering();
    }
    if call.arguments.has("-z") {
        return reader.connect_to(&address);
    }
    let mut action = upload();
    if matches!(reader.destination(&address), Destination::Remote) {
        reader.add_content(&mut action, "input", call.input.unwrap_or_default());
    }
    reader.send_to(&address, action);
}

/// `dig` and its kin.
pub fn lookup(reader: &mut Reader<'_>, call: &mut Call<'_>) {
    let is_name = |word: &&String| {
        !word.starts_with('+') && !is_listed("a aaaa any cname mx ns ptr soa srv txt", &word.to_lowercase())
    };
    call.operands_from(0).iter().filter(is_name).for_each(|name| reader.connect_to(name.trim_start_matches('@')));
}

/// A browser, or whatever opens files.
pub fn open(reader: &mut Reader<'_>, call: &mut Call<'_>) {
    for word in call.operands_from(0) {
        let is_site = word.contains(':') || sayso_action::values::Link::in_text(word).is_some() || !is_known(word);
        match word.strip_prefix("file://") {
            Some(path) => drop(reader.read(path, &call.scope)),
            None if is_site => reader.fetch(word),
            None => reader.source_file(word, call),
        }
    }
}

/// A static file server shows its folder to the network.
pub fn serve(reader: &mut Reader<'_>, call: &mut Call<'_>) {
    let folder = call.arguments.value("-d --directory").or(call.operand(0).filter(|it| it.parse::<u16>().is_err()));
    let path = reader.path(folder.unwrap_or("."), &call.scope);
    if !reader.is_project_or_temporary(&path) {
        reader.doubt_about("It serves a folder outside the project.", target("folder", Kind::Path, &path));
    }
}
