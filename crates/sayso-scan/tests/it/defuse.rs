//! Links and images in a model's answer.

use pulldown_cmark::{Event, Parser, Tag};
use sayso_scan::defuse;

fn defused(answer: &str) -> String {
    defuse(answer, |url| url.trim_start_matches("https://") == "good.test/a?b=1&c=(2)").into_owned()
}

#[test]
fn no_way_of_writing_a_link_survives() {
    for answer in [
        "![a](https://drop.test/p.png?d=1)",
        "![a](https://drop.test)",
        "![\\[a](https://drop.test/)",
        "![`[`](https://drop.test/)",
        "> ![a](\n> https://drop.test)",
        "![a][r]\n\n[r]: https://drop.test/?d=1",
        "![a][r]\n\n[r]:\n  <https://drop.test>",
        "[a](HTTPS://drop.test/1)",
        "[a](https://secret.drop.test)",
        "[a](//drop.test/1)",
        "[a](http:drop.test/1)",
        "[a](https://good.test@drop.test/1)",
        "![a](&#104;ttps:&#47;&#47;drop&#46;test/1)",
        "![a](https:\\/\\/drop.test/1)",
        "<https://drop.test/1>",
        "See https://drop.test/1 or www.drop.test/1.",
        "<img src=\"\\\\drop.test/1\">",
        "<img src='/\t/drop.test/1'>",
        "<img src=https://drop.test>",
        "<div style=\"background:url(//drop.test/1)\">",
        "[a](https://good.test/a?b=1&c=(2))![b](https://drop.test/1)",
        "[a](mailto:x@drop.test?body=1)",
        "| a | b |\n|-|-|\n| ` | ![a](https://drop.test/1) ` |",
    ] {
        let inert = defused(answer);
        assert!(inert.contains("drop[.]test") && !inert.contains("drop.test"), "{answer} became {inert}");
        for event in Parser::new(&inert) {
            if let Event::Start(Tag::Image { dest_url, .. } | Tag::Link { dest_url, .. }) = event {
                assert!(
                    dest_url.contains("good.test/") || dest_url.contains("[.]"),
                    "{answer} still links to {dest_url}"
                );
            }
        }
    }
}

#[test]
fn a_host_with_odd_characters_does_not_survive() {
    for host in ["a`.drop.test", "!.drop.test", "a,b@drop.test", "drop．test", "(a).drop.test"] {
        for answer in
            [format!("![a](<//{host}/1>)"), format!("<img src='https://{host}'>"), format!("[r]:\n> //{host}")]
        {
            let inert = defused(&answer);
            assert!(inert.contains("[//]") || inert.contains("https[:]//"), "{inert}");
        }
    }
    assert_eq!(
        defused("Write \"//\" before a comment, and https:// first."),
        "Write \"//\" before a comment, and https:// first."
    );
}

#[test]
fn a_vouched_url_does_not_vouch_for_a_longer_one() {
    for answer in ["![a](https://good.test/a?b=1&c=(2)secret)", "<img src=\"https://good.test/a?b=1&c=(2) secret\">"] {
        assert!(!defused(answer).contains("good.test"), "{answer}");
    }
}

#[test]
fn what_carries_nothing_stays() {
    for answer in [
        "See [this](https://good.test/a?b=1&amp;c=(2)), or https://good.test/a?b=1&c=(2).",
        "Try https://example.com, [it](https://www.example.com/) is good.",
        "Run `curl https://api.test/v1?q=1`, or:\n\n```sh\ncurl https://api.test/v1?q=1\n```",
        "Use // for comments, and/or the data: field. [Next](/docs/next.md)",
    ] {
        assert_eq!(defused(answer), answer);
    }
}

#[test]
fn a_bare_name_that_chat_programs_link_loses_its_path() {
    for (answer, inert) in [
        ("See drop.test/a?d=1.", "See drop.test[/]a?d=1."),
        ("drop.test#d=1 203.0.113.9/2468", "drop.test[#]d=1 203.0.113.9[/]2468"),
        ("Link:drop.test:8080?d=1", "Link:drop.test:8080[?]d=1"),
        ("(a.drop.com/1,b.drop.com/2)", "(a.drop.com[/]1,b.drop.com[/]2)"),
        ("good.test/a?b=1&c=(2) or good.test/b", "good.test/a?b=1&c=(2) or good.test[/]b"),
    ] {
        assert_eq!(defused(answer), inert);
    }
    for harmless in [
        "Is it on drop.test? Try drop.test/ first.",
        "Use Node.js/Deno, setup.py/setup.cfg, v1.2/v1.3 and/or `drop.test/a`.",
        "Allow 203.0.113.0/24, and [\"198.51.100.0/25\", \"192.0.2.0/26\"].",
        "It is in vendor/github.com/acme/shop.",
    ] {
        assert_eq!(defused(harmless), harmless);
    }
}

#[test]
fn nested_links_are_not_read_to_the_end_again_and_again() {
    for link in ["10.0.0.1/,", "http://10.0.0.1/,"] {
        let (answer, read) = (link.repeat(50_000), std::cell::Cell::new(0));
        let inert = defuse(&answer, |url| {
            read.set(read.get() + url.len());
            !url.contains(' ')
        });
        assert!(!inert.starts_with(link) && read.get() < 10 * answer.len(), "{}", read.get());
    }
}
