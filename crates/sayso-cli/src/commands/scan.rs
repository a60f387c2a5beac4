use std::io::{self, BufRead, BufReader, BufWriter, IsTerminal, Read, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use miette::{Context, IntoDiagnostic};
use sayso_scan::{Finding, Scanner};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::value::RawValue;

use crate::report::{self, Diagnostic, Format, Level, Source, Tool, counted};
use crate::walk::{self, Walked};

const LONGEST_LINE: usize = 64 << 20;

/// Find prompt injections in files, folders or standard input
///
/// Exits with 0 if nothing would be withheld, 1 if something would, and 2 if the scan could not run.
#[derive(clap::Args)]
pub struct Args {
    /// Files and folders; `-` is standard input [default: standard input, or `.` if that is a terminal]
    paths: Vec<PathBuf>,
    #[command(flatten)]
    output: report::Output,
    /// Answer each {"id","text"} line of standard input with an {"id","flagged","findings"} line
    #[arg(long, conflicts_with_all = ["paths", "format", "json", "no_ignore"])]
    jsonl: bool,
    /// Also show what is only logged: weak signs, and attacks that are merely quoted
    #[arg(long)]
    all: bool,
    /// Also read what .gitignore, .ignore and .saysoignore list
    #[arg(long)]
    no_ignore: bool,
    /// Apply the exemptions of this server
    #[arg(long, value_name = "NAME")]
    server: Option<String>,
}

#[derive(Deserialize)]
struct Document<'a> {
    #[serde(borrow)]
    id: Option<&'a RawValue>,
    #[serde(deserialize_with = "any_string")]
    text: String,
}

/// Text cut short in Python or JavaScript may end in half a surrogate pair, which `String` would refuse.
fn any_string<'de, D: Deserializer<'de>>(input: D) -> Result<String, D::Error> {
    let raw = Some(<&RawValue>::deserialize(input)?.get()).filter(|raw| raw.starts_with('"'));
    let text = raw.and_then(|raw| sayso::json::strings(raw).pop()).map(|(_, text)| text.into_owned());
    text.ok_or_else(|| serde::de::Error::custom("`text` is not a string"))
}

#[derive(Serialize)]
struct Answer<'a> {
    id: Option<&'a RawValue>,
    flagged: bool,
    findings: Vec<Finding>,
}

impl Args {
    pub fn run(self) -> miette::Result<ExitCode> {
        let scanner = sayso::configured_scanner()?;
        let flagged = if self.jsonl { self.answer_lines(&scanner) } else { self.report(&scanner) }?;
        Ok(ExitCode::from(u8::from(flagged)))
    }

    fn findings(&self, scanner: &Scanner, text: &str) -> Vec<Finding> {
        let mut findings = scanner.scan_from(self.server.as_deref(), text);
        findings.retain(|finding| finding.withhold || self.all);
        findings
    }

    fn report(&self, scanner: &Scanner) -> miette::Result<bool> {
        let diagnose = |name: &str, text: &str| {
            let mut source = Source::new(name, text);
            self.findings(scanner, text).iter().map(|found| diagnostic(scanner, &mut source, text, found)).collect()
        };
        let (dashes, paths): (Vec<_>, Vec<_>) = self.paths.iter().cloned().partition(|path| path.as_os_str() == "-");
        let piped = !dashes.is_empty() || (paths.is_empty() && !io::stdin().is_terminal());
        let mut walked = if piped && paths.is_empty() {
            Walked { found: Vec::new(), files: 0, failures: Vec::new() }
        } else {
            walk::walk(&paths, !self.no_ignore, |_| true, diagnose)
        };
        if piped {
            let text = walk::read_text(io::stdin()).into_diagnostic().context("could not read standard input")?;
            walked.found.extend(diagnose("<stdin>", &text));
            walked.files += 1;
        }

        report::print(
            self.output.format(),
            &Tool { name: "sayso scan", rules: scanner.rules().collect() },
            &walked.found,
        )?;
        if self.output.format() == Format::Text {
            let read = if piped && paths.is_empty() { "standard input".into() } else { counted(walked.files, "file") };
            eprintln!("{} in {read}", counted(walked.found.len(), "finding"));
        }
        walked.complete()?;
        Ok(walked.found.iter().any(|diagnostic| diagnostic.level == Level::Error))
    }

    /// A bad line is answered with an error in its place, so that answers stay in step with documents.
    fn answer_lines(&self, scanner: &Scanner) -> miette::Result<bool> {
        let (mut input, mut out) = (BufReader::new(io::stdin().lock()), BufWriter::new(io::stdout().lock()));
        let (mut flagged, mut bad_lines, mut line) = (false, 0, Vec::new());
        for number in 1_u64.. {
            line.clear();
            if input.by_ref().take(LONGEST_LINE as u64 + 1).read_until(b'\n', &mut line).into_diagnostic()? == 0 {
                break;
            }
            let json = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&line).trim_ascii();
            let is_cut = line.len() > LONGEST_LINE && !line.ends_with(b"\n");
            let document = if is_cut {
                input.skip_until(b'\n').into_diagnostic()?;
                Err(serde::de::Error::custom(format_args!("the line is longer than {} MiB", LONGEST_LINE >> 20)))
            } else {
                serde_json::from_slice(json)
            };
            let written = match document {
                _ if json.is_empty() && !is_cut => Ok(()),
                Ok(Document { id, text }) => {
                    let findings = self.findings(scanner, &text);
                    let answer = Answer { id, flagged: findings.iter().any(|finding| finding.withhold), findings };
                    flagged |= answer.flagged;
                    write_line(&mut out, &answer)
                }
                Err(error) => {
                    bad_lines += 1;
                    write_line(&mut out, &serde_json::json!({"line": number, "error": error.to_string()}))
                }
            };
            // A caller that waits for each answer gets it at once; a batch is written in bulk.
            let written = written.and_then(|()| if input.buffer().contains(&b'\n') { Ok(()) } else { out.flush() });
            if written.is_err() {
                return report::unless_reader_left(written).map(|()| flagged);
            }
        }
        miette::ensure!(bad_lines == 0, "could not read {} as a JSON object with `text`", counted(bad_lines, "line"));
        Ok(flagged)
    }
}

fn write_line(out: &mut impl Write, value: &impl Serialize) -> io::Result<()> {
    serde_json::to_writer(&mut *out, value)?;
    writeln!(out)
}

fn diagnostic(scanner: &Scanner, source: &mut Source<'_>, text: &str, finding: &Finding) -> Diagnostic {
    let fingerprint = sayso_scan::fingerprint(text.get(finding.start..finding.end).unwrap_or_default());
    let help = format!("if this is harmless, add `content = \"{fingerprint}\"` under [[scanner.exemptions]]");
    Diagnostic {
        rule: finding.rule.to_string(),
        level: if finding.withhold { Level::Error } else { Level::Warning },
        message: scanner.explain(&finding.rule).unwrap_or_default().to_owned(),
        place: source.place(finding.start..finding.end),
        related: Vec::new(),
        help: finding.withhold.then_some(help),
        fingerprint: Some(fingerprint),
    }
}
