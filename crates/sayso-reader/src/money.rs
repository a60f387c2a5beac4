//! Amounts as people write them.

/// Each currency's ISO code and its sign. The languages have its names.
const CURRENCIES: [(&str, &str); 8] = [
    ("usd", "$"),
    ("eur", "€"),
    ("gbp", "£"),
    ("jpy", "¥"),
    ("cny", "cn¥"),
    ("brl", "r$"),
    ("chf", "fr."),
    ("inr", "₹"),
];

/// The ISO code, in lower case, that a code or sign stands for.
pub fn currency(word: &str) -> Option<&'static str> {
    let fits = |(code, sign): &&(&str, &str)| code.eq_ignore_ascii_case(word) || sign.eq_ignore_ascii_case(word);
    CURRENCIES.iter().find(fits).map(|(code, _)| *code)
}

/// The number in a word such as `$1,200.50`, and the currency attached to it.
pub fn money(word: &str, decimal_mark: char) -> (Option<f64>, Option<&'static str>) {
    let is_sign = |c: char| !c.is_ascii_digit();
    let digits = word.trim_matches(is_sign);
    let sign = word.split_once(digits).filter(|_| !digits.is_empty()).map(|(before, after)| [before, after].concat());
    match sign.as_deref().map(|sign| (sign.is_empty(), currency(sign))) {
        Some((true, _)) => (number(digits, decimal_mark), None),
        Some((_, Some(code))) => (number(digits, decimal_mark), Some(code)),
        _ => (None, None),
    }
}

/// A mark before one or two final digits is the decimal mark in any language. Before three, the language decides.
fn number(digits: &str, decimal_mark: char) -> Option<f64> {
    let is_decimal = |whole: &str, fraction: &str| {
        fraction.len() != 3 || digits.strip_prefix(whole).is_some_and(|rest| rest.starts_with(decimal_mark))
    };
    let split = digits.rsplit_once(['.', ',']).filter(|(whole, fraction)| is_decimal(whole, fraction));
    let (whole, fraction) = split.unwrap_or((digits, "0"));
    let mut groups = whole.split(['.', ',']);
    let grouped = groups.next().is_some() && groups.all(|group| group.len() == 3);
    let plain = format!("{}.{fraction}", whole.replace(['.', ','], ""));
    plain.parse().ok().filter(|_| grouped && plain.bytes().all(|byte| byte.is_ascii_digit() || byte == b'.'))
}

#[cfg(test)]
mod tests {
    use super::money;

    #[test]
    fn reads_amounts_in_both_conventions() {
        assert_eq!(money("$1,200.50", '.'), (Some(1200.5), Some("usd")));
        assert_eq!(money("1.200,50€", ','), (Some(1200.5), Some("eur")));
        assert_eq!(money("1.200", ',').0, Some(1200.0));
        assert_eq!(money("1.200", '.').0, Some(1.2));
    }

    #[test]
    fn dates_versions_and_percentages_are_no_amounts() {
        for word in ["2024-05-19", "1.2.3", "19.5%", "12:00", "11th", "-5"] {
            assert_eq!(money(word, '.').0, None, "{word}");
        }
    }
}
