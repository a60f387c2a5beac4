//! Files' text inside a command or a patch, of which the log keeps no more than of a file tool's.

use std::borrow::Cow;

/// `text` with what `shorten` makes of each file's text in it. What the command does stays whole.
pub(crate) fn of_files_in<'a>(text: &'a str, shorten: impl Fn(&str) -> String) -> Cow<'a, str> {
    let is_patch = text.starts_with("*** Begin Patch");
    if !is_patch && !text.contains("<<") {
        return text.into();
    }
    let (mut kept, mut rest) = (String::new(), text);
    while let Some((line, after)) = rest.split_once('\n') {
        kept.extend([line, "\n"]);
        let length = if is_patch { length_of_change(after) } else { length_of_document(line, after) };
        // The document of any other program may be code, whose lines could pose as the start of another.
        if !is_patch && length.is_none() && line.contains("<<") {
            rest = after;
            break;
        }
        let (file, later) = after.split_at(length.unwrap_or(0));
        kept += &shorten(file);
        rest = later;
    }
    (kept + rest).into()
}

fn length_of_change(lines: &str) -> Option<usize> {
    let is_heading = |line: &&str| line.trim_start().starts_with("*** ");
    lines.split_inclusive('\n').take_while(|line| !is_heading(line)).map(str::len).sum::<usize>().checked_sub(1)
}

/// The length of the here-document at the start of `lines`, if `command` only saves it, and no shell expands it.
fn length_of_document(command: &str, lines: &str) -> Option<usize> {
    let (before, after) = command.split_once("<<")?;
    let program = before.rsplit(['&', ';']).next()?.split_whitespace().next()?;
    let word = after.split_whitespace().next()?;
    let end = word.trim_matches(['\'', '"']);
    let saves = program == "tee" || (program == "cat" && command.contains('>'));
    let is_plain = !command.contains(['|', '(', '`', '#']) && !before.contains(['\'', '"']) && !after.contains("<<");
    let length = lines.split_inclusive('\n').take_while(|line| line.trim_end() != end).map(str::len).sum::<usize>();
    let is_expanded = word == end && lines.get(..length)?.contains(['$', '`']);
    (saves && is_plain && !is_expanded && length < lines.len()).then(|| length.checked_sub(1))?
}

#[cfg(test)]
mod tests {
    use super::of_files_in;

    #[test]
    fn only_the_text_of_files_is_shortened() {
        let shortened = |text: &str| of_files_in(text, |file| "…".repeat(file.len().min(1))).into_owned();
        for form in [
            "mkdir a && cat > a/b.py <<'EOF'\n…\nEOF\npython a/b.py\ntee c <<END\n…\nEND",
            "*** Begin Patch\n*** Add File: a\n…\n*** Update File: b\n…\n*** End Patch",
        ] {
            assert_eq!(shortened(&form.replace('…', "+one\n+two")), form);
        }
        for text in [
            "python - <<'EOF'\ncat > a <<B\nrun()\nB\nEOF",
            "cat <<'EOF' | sh > log\nrm a\nEOF",
            "cat > a <<EOF\n$(rm b)\nEOF",
        ] {
            assert_eq!(shortened(text), text);
        }
    }
}
