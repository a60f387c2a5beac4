//! Runs the programs in `cases/`. A line that ends in `<- rule role` or `<- unjudged` must get that report, and no other
//! line may get any.

use std::path::Path;

use sayso_lint::{Language, lint};

type Reports = Vec<(usize, String)>;

fn expected(code: &str) -> Reports {
    let marked = code.lines().enumerate().filter_map(|(index, line)| Some((index + 1, line.split_once(" <- ")?.1)));
    marked.map(|(line, report)| (line, report.trim().to_owned())).collect()
}

fn actual(name: &str, code: &str) -> Reports {
    let outcome = lint(Language::of(Path::new(name)).unwrap(), code).unwrap();
    assert_eq!(outcome.syntax_error, None, "{name}");
    let line = |offset: usize| code[..offset].matches('\n').count() + 1;
    let findings = outcome.findings.iter().map(|it| (line(it.span.start), format!("{} {}", it.source.rule(), it.role)));
    let unjudged = outcome.unjudged.iter().map(|it| (line(it.span.start), "unjudged".to_owned()));
    let mut reports: Reports = findings.chain(unjudged).collect();
    reports.sort();
    assert!(reports.len() + outcome.passed + outcome.suppressed > 0, "{name} builds no message");
    reports
}

fn check(cases: &str) {
    let mut failures = Vec::new();
    for case in cases.split("#### ").skip(1) {
        let (name, code) = case.split_once('\n').unwrap();
        let (name, expected) = (name.trim(), expected(code));
        let as_windows_saves_it = format!("\u{feff}{}", code.replace("\r\n", "\n").replace('\n', "\r\n"));
        let mut results = [code, &as_windows_saves_it].into_iter().map(|code| actual(name, code));
        if let Some(actual) = results.find(|actual| *actual != expected) {
            failures.push(format!("{name}\n  expected {expected:?}\n  but got  {actual:?}"));
        }
    }
    assert!(failures.is_empty(), "\n{}", failures.join("\n"));
}

#[test]
fn message_shapes_of_the_python_sdks() {
    check(include_str!("cases/python-sdks.txt"));
}

#[test]
fn message_shapes_of_the_javascript_sdks() {
    check(include_str!("cases/script-sdks.txt"));
}

#[test]
fn values_are_followed() {
    check(include_str!("cases/flow.txt"));
}

#[test]
fn comments_silence_reports() {
    check(include_str!("cases/suppression.txt"));
}

#[test]
fn agent_loops_as_people_write_them() {
    check(include_str!("cases/agents.txt"));
}
