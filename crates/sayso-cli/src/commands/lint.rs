use std::ops::Range;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use sayso_lint::{Language, Outcome, Unjudged};

use crate::report::{self, Diagnostic, Level, Related, Source, Tool, counted};
use crate::walk;

/// Folders of other people's code.
const INSTALLED: [&str; 2] = ["node_modules", "site-packages"];

/// Find tool output, fetched or retrieved text and stored reasoning that code sends in the wrong role
///
/// Checks each place in Python, JavaScript and TypeScript that builds a user, system or developer message. A comment
/// `sayso: ignore[RULE]` silences a report. Exits with 0 if nothing is found, 1 if something is, and 2 if the lint
/// could not run.
#[derive(clap::Args)]
pub struct Args {
    /// Files and folders
    #[arg(default_value = ".")]
    paths: Vec<PathBuf>,
    #[command(flatten)]
    output: report::Output,
    /// Also list the messages that could not be judged; they do not change the exit status
    #[arg(long)]
    unjudged: bool,
    /// Also read what .gitignore, .ignore and .saysoignore list, installed packages and minified files
    #[arg(long)]
    no_ignore: bool,
}

/// What one file came to.
struct Checked {
    diagnostics: Vec<Diagnostic>,
    outcome: Outcome,
    warning: Option<String>,
}

impl Args {
    pub fn run(self) -> miette::Result<ExitCode> {
        let wanted = |path: &Path| self.wants(path);
        let mut walked = walk::walk(&self.paths, !self.no_ignore, wanted, |name, text| vec![self.check(name, text)]);
        let (mut diagnostics, mut outcomes) = (Vec::new(), Vec::new());
        for file in std::mem::take(&mut walked.found) {
            match file {
                Ok(checked) => {
                    checked.warning.iter().for_each(|warning| eprintln!("warning: {}", warning.escape_debug()));
                    diagnostics.extend(checked.diagnostics);
                    outcomes.push(checked.outcome);
                }
                Err(reason) => walked.failures.push(reason),
            }
        }

        let rules = sayso_lint::Source::ALL.map(|source| (source.rule(), source.explanation()));
        let unjudged = (Unjudged::RULE, "A message's role or text comes from code that the lint cannot follow");
        let tool = Tool { name: "sayso lint", rules: rules.into_iter().chain([unjudged]).collect() };
        report::print(self.output.format(), &tool, &diagnostics)?;
        eprintln!("{}", self.summary(&outcomes));
        walked.complete()?;
        Ok(ExitCode::from(u8::from(outcomes.iter().any(|outcome| !outcome.findings.is_empty()))))
    }

    /// A file that the user named is always wanted, so that a wrong name is an error and not a clean run.
    fn wants(&self, path: &Path) -> bool {
        let below = self.paths.iter().filter_map(|root| path.strip_prefix(root).ok());
        let below = below.min_by_key(|rest| rest.as_os_str().len()).unwrap_or(path);
        let is_foreign = below.iter().any(|part| INSTALLED.iter().any(|folder| part == *folder))
            || below.to_string_lossy().ends_with(".min.js");
        below.as_os_str().is_empty() || (Language::of(path).is_some() && (self.no_ignore || !is_foreign))
    }

    fn check(&self, name: &str, text: &str) -> Result<Checked, String> {
        let language = Language::of(Path::new(name))
            .ok_or_else(|| format!("{name}: its extension is not one of Python, JavaScript or TypeScript"))?;
        let outcome = sayso_lint::lint(language, text).map_err(|error| format!("{name}: {error}"))?;

        let (mut sites, mut origins) = (Source::new(name, text), Source::new(name, text));
        let mut diagnose =
            |rule: &str, level, message, span: &Range<usize>, (note, origin): (String, &Range<usize>)| Diagnostic {
                rule: rule.to_owned(),
                level,
                message,
                place: sites.place(span.clone()),
                related: Vec::from_iter(
                    (origin != span).then(|| Related { message: note, place: origins.place(origin.clone()) }),
                ),
                help: None,
                fingerprint: None,
            };
        let mut diagnostics = Vec::new();
        for found in &outcome.findings {
            let origin = (format!("the {} comes from here", found.source), &found.origin);
            let diagnostic = diagnose(found.source.rule(), Level::Error, found.message(), &found.span, origin);
            diagnostics.push(Diagnostic { help: Some(found.fix().to_owned()), ..diagnostic });
        }
        for site in outcome.unjudged.iter().filter(|_| self.unjudged) {
            let origin = ("this could not be followed".to_owned(), &site.origin);
            diagnostics.push(diagnose(Unjudged::RULE, Level::Warning, site.message(), &site.span, origin));
        }
        diagnostics.sort_by_key(|diagnostic| diagnostic.place.start);

        let warning = outcome.syntax_error.map(|offset| {
            format!("{name}:{}: could not parse this; the code around it was checked", sites.place(offset..offset).line)
        });
        Ok(Checked { diagnostics, outcome, warning })
    }

    fn summary(&self, outcomes: &[Outcome]) -> String {
        let total = |count: fn(&Outcome) -> usize| outcomes.iter().map(count).sum::<usize>();
        let unjudged = total(|outcome| outcome.unjudged.len());
        format!(
            "{} in {}; {} passed, {} suppressed, {unjudged} unjudged{}",
            counted(total(|outcome| outcome.findings.len()), "finding"),
            counted(outcomes.len(), "file"),
            counted(total(|outcome| outcome.passed), "message"),
            total(|outcome| outcome.suppressed),
            if unjudged > 0 && !self.unjudged { " (list them with --unjudged)" } else { "" },
        )
    }
}
