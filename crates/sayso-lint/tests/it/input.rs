//! Broken, deep and large input.

use sayso_lint::{Error, Language, MAX_NESTING, MAX_SIZE, lint};

const WRONG: &str = "m = {'role': 'user', 'content': session.call_tool(name)}\n";

#[test]
fn a_finding_points_at_the_content_and_its_origin() {
    let code = "page = requests.get(url).text\nm = {'role': 'system', 'content': f'Use {page}'}\n";
    let finding = lint(Language::Python, code).unwrap().findings.remove(0);
    assert_eq!(&code[finding.span.clone()], "f'Use {page}'");
    assert_eq!(&code[finding.origin.clone()], "requests.get(url)");
    assert_eq!(finding.message(), "fetched text lands in a system message");
}

#[test]
fn code_around_a_syntax_error_is_checked() {
    let outcome = lint(Language::Python, &format!("{WRONG}def broken(:\n")).unwrap();
    assert_eq!(outcome.findings.len(), 1);
    assert!(outcome.syntax_error.unwrap() >= WRONG.len());
}

#[test]
fn every_prefix_of_a_program_gets_an_answer() {
    let programs = [
        (Language::Python, include_str!("cases/python-sdks.txt")),
        (Language::TypeScript, include_str!("cases/script-sdks.txt")),
    ];
    for (language, cases) in programs {
        for code in cases.split("#### ").skip(1).map(|case| case.split_once('\n').unwrap().1) {
            for (end, _) in code.char_indices().step_by(29) {
                lint(language, &code[..end]).unwrap();
            }
        }
    }
}

#[test]
fn input_past_a_limit_is_refused() {
    let nested = |depth| format!("x = {}1{}\n{WRONG}", "f(".repeat(depth), ")".repeat(depth));
    for language in [Language::Python, Language::JavaScript] {
        assert_eq!(lint(language, &nested(MAX_NESTING - 10)).unwrap().findings.len(), 1);
        assert!(matches!(lint(language, &nested(20_000)), Err(Error::TooDeep { line: 1 })));
    }
    assert!(matches!(lint(Language::Python, &" ".repeat(MAX_SIZE + 1)), Err(Error::TooLarge)));
}

/// Each of these takes exponential time or memory, or overflows the stack, if it is followed naively.
#[test]
fn long_and_repetitive_code_finishes() {
    let programs = [
        format!("x = a{};", " + b".repeat(5_000)),
        format!("if (a) {{}}{}", " else if (m.role === 'tool') { x = m }".repeat(2_000)),
        format!("{}x = y;{}", "for (const a of b) { c.map(d => {".repeat(40), "}) }".repeat(40)),
        "x = c ? {a: x, b: x} : [x, x];".repeat(200),
        (0..60).map(|n| format!("function f{n}(x) {{ {} }}", format!("f{}(fetch(x));", n + 1).repeat(8))).collect(),
        format!("{}0{}", "x[".repeat(60), "] += 1".repeat(60)),
        format!("{}{}", "switch (() => {".repeat(40), "}) { case 1: a; case 2: b }".repeat(40)),
        format!("{}a{}", "(a && ".repeat(100), ")".repeat(100)),
    ];
    for program in programs {
        assert_eq!(lint(Language::JavaScript, &format!("{program}\n;{WRONG}")).unwrap().findings.len(), 1);
    }
}
