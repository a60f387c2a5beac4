//! How values and words are compared.

use sayso_kernel::{Words, has_words, is_time, wildcard};

use crate::build::{range, words};

#[test]
fn a_range_includes_its_bounds() {
    for (low, high, value, holds) in [
        ("2", "5", "2", true),
        ("2", "5", "5", true),
        ("2", "5", "1.9", false),
        ("2", "5", "5.1", false),
        ("", "5", "0", true),
        ("", "5", "-1", false),
        ("-2", "", "-1", true),
        ("", "5", "1e0", false),
        ("", "2027-01-05", "7", false),
        ("1", "", "2027-01-05", false),
        ("2027-01-05", "2027-01-05", "2027-01-05T23:59:59", true),
        ("2027-01-05", "2027-01-05", "2027-01-06T00:00:00", false),
        ("2027-01-05", "2027-01-05", "2027-01-04T23:59:59", false),
        ("2027-01-05T12:00", "2027-01-05T13:00", "2027-01-05", true),
    ] {
        assert_eq!(range(low, high).holds(value), holds, "{value} in {low}..{high}");
    }
    assert!(is_time("2027-01-05") && !is_time("2027") && !is_time("2027-13-05"));
}

#[test]
fn a_wildcard_stops_at_a_slash_and_never_negates() {
    assert!(wildcard("*", "a/b") && wildcard("a*", "ab"));
    assert!(!wildcard("a*", "a/b") && !wildcard("!a", "b"));
}

#[test]
fn words_are_found_whole_and_in_a_row() {
    assert!(has_words("Re: Budget-Review", "budget review"));
    assert!(!has_words("Budgets", "budget") && !has_words("review budget", "budget review") && !has_words("a", "-"));
}

#[test]
fn the_user_says_a_value_only_whole() {
    let typed = words("mail ann@corp.example in new york");
    assert!(typed.says("ann@corp.example") && typed.says("new york") && typed.says("new, york"));
    assert!(!typed.says("corp.example") && !typed.says("york new") && !typed.says("new jersey"));
    assert!(Words::new(vec![vec!["new york".to_owned()]]).says("new york"));
}

#[test]
fn a_word_may_differ_in_its_ending() {
    let typed = words("close tickets in austin 1234");
    for text in ["closed", "Ticket", "closeout", "tickets_in"] {
        assert!(typed.has_all_of(text), "{text}");
    }
    for text in ["", "closeness", "inn", "12345", "austin tx", "open tickets"] {
        assert!(!typed.has_all_of(text), "{text}");
    }
}

#[test]
fn a_number_is_given_however_it_is_spelt() {
    let typed = words("pay 50 on 2027-01-05");
    assert!(typed.gives_number("50.00"));
    assert!(!typed.gives_number("5") && !typed.gives_number("pay") && !typed.gives_number("2027-01-05"));
}
