//! The part of PowerShell that a POSIX shell can say too, so that the shell reader can judge it.
//!
//! It is a list of what is understood. A line with any other program, parameter or sign is not translated, and asks.

/// Programs that PowerShell has no alias for, and that take the same words on every system.
const PROGRAMS: &str = "git gh glab npm npx pnpm yarn bun node tsc eslint prettier vitest jest python pip uv poetry pytest \
    ruff mypy cargo rustc go dotnet mvn gradle make cmake rg docker kubectl";

/// These are never batch files or scripts, which would read their arguments a second time.
const COMPILED: &str = "git gh glab";

/// A command of PowerShell's own, in lower case.
struct Cmdlet {
    names: &'static str,
    /// The program that does as much or more.
    program: &'static str,
    /// Parameters that change nothing for the gate, without and with a value.
    switches: &'static str,
    options: &'static str,
}

const CMDLETS: [Cmdlet; 6] = [
    Cmdlet {
        names: "get-childitem gci ls dir",
        program: "ls",
        switches: "-recurse -force -name -file -directory",
        options: "-filter -depth -erroraction",
    },
    Cmdlet {
        names: "get-content gc cat type",
        program: "cat",
        switches: "-raw",
        options: "-totalcount -head -tail -encoding",
    },
    Cmdlet { names: "test-path resolve-path get-item", program: "ls", switches: "", options: "-erroraction" },
    Cmdlet { names: "get-location gl pwd", program: "pwd", switches: "", options: "" },
    Cmdlet { names: "set-location sl cd", program: "cd", switches: "", options: "" },
    Cmdlet { names: "write-output write-host echo", program: "echo", switches: "", options: "" },
];

/// These only pick from, order or count what is piped in. Other cmdlets would take piped objects for files to act on.
const FILTERS: &str = "select-object select sort-object measure-object out-string out-null format-table format-list";

struct Word<'a> {
    text: &'a str,
    is_quoted: bool,
}

/// A line of POSIX shell that does what the PowerShell `line` does, if all of that is understood.
pub fn as_posix(line: &str) -> Option<String> {
    let (mut posix, mut command, mut is_piped) = (Vec::new(), Vec::new(), false);
    let mut rest = line.trim();
    while !rest.is_empty() {
        if let Some(sign) = ["&&", "||", "|", ";", "\r\n", "\n"].into_iter().find(|sign| rest.starts_with(sign)) {
            posix.extend([translate(&std::mem::take(&mut command), is_piped)?, sign.replace('\r', "")]);
            (is_piped, rest) = (sign == "|", rest.strip_prefix(sign)?.trim_start());
        } else {
            let (word, after) = first_word(rest)?;
            if word.is_quoted || !["2>&1", "2>$null"].contains(&word.text) {
                command.push(word);
            }
            rest = after.trim_start_matches([' ', '\t']);
        }
    }
    posix.push(translate(&command, is_piped)?);
    Some(posix.join(" "))
}

fn first_word(text: &str) -> Option<(Word<'_>, &str)> {
    const ENDS: [char; 6] = [' ', '\t', '\r', '\n', ';', '|'];
    if let Some(quote) = text.chars().next().filter(|first| "'\"".contains(*first)) {
        let (inside, after) = text.get(1..)?.split_once(quote)?;
        // PowerShell also takes curly quotes for quotes, and Windows splits a word again at `"` and after a last `\`.
        let is_literal = |c: char| c.is_alphanumeric() || c == ' ' || (c.is_ascii_punctuation() && !"\"$`".contains(c));
        let is_whole = after.is_empty() || after.starts_with(ENDS);
        let is_plain = inside.chars().all(is_literal) && !inside.is_empty() && !inside.ends_with('\\');
        return (is_whole && is_plain).then_some((Word { text: inside, is_quoted: true }, after));
    }
    let (word, after) = text.split_at(text.find(ENDS).unwrap_or(text.len()));
    let is_plain =
        word.chars().all(|c| c.is_ascii_alphanumeric() || "_-./\\:=+@*~".contains(c)) && !word.starts_with('@');
    // PowerShell cuts `-a.b` and `-a:b` in two.
    let is_cut = word.starts_with('-') && !word.starts_with("--") && word.contains(['.', ':']);
    let is_understood = (is_plain && !is_cut && !word.is_empty()) || ["2>&1", "2>$null"].contains(&word);
    is_understood.then_some((Word { text: word, is_quoted: false }, after))
}

fn translate(command: &[Word<'_>], is_piped: bool) -> Option<String> {
    let (first, arguments) = command.split_first().filter(|(first, _)| !first.is_quoted)?;
    let name = first.text.to_ascii_lowercase();
    if is_piped {
        return is_listed(FILTERS, &name).then(|| "cat".to_owned());
    }
    if let Some(cmdlet) = CMDLETS.iter().find(|cmdlet| is_listed(cmdlet.names, &name)) {
        return cmdlet.translate(arguments);
    }
    let program = Some(name.strip_suffix(".exe").unwrap_or(&name)).filter(|name| is_listed(PROGRAMS, name))?;
    let is_read_again = |word: &Word<'_>| word.text == "--" || word.text.contains(['&', '|', '<', '>', '^', '%']);
    if !is_listed(COMPILED, program) && arguments.iter().any(is_read_again) {
        return None;
    }
    Some(arguments.iter().fold(program.to_owned(), |line, word| format!("{line} {}", spelt(word.text, word.is_quoted))))
}

impl Cmdlet {
    fn translate(&self, arguments: &[Word<'_>]) -> Option<String> {
        let (mut line, mut words) = (self.program.to_owned(), arguments.iter());
        while let Some(word) = words.next() {
            let parameter = word.text.to_ascii_lowercase();
            if self.program == "echo" || !word.text.starts_with('-') {
                let path = word.text.replace('\\', "/");
                let is_understood = self.program == "echo" || is_local_path(&path);
                // A cmdlet expands `*` and `~` in quotes too.
                line = format!("{line} {}", is_understood.then(|| spelt(&path, false))?);
            } else if word.is_quoted {
                return None;
            } else if is_listed(self.options, &parameter) {
                words.next()?;
            } else if !is_listed(self.switches, &parameter) && parameter != "-path" {
                return None;
            }
        }
        // What a `cd` with no folder does depends on the version.
        (line != "cd").then_some(line)
    }
}

/// False for another machine's share, a pattern that the two shells read differently, and drives such as `env:`.
fn is_local_path(path: &str) -> bool {
    let after_drive = if path.get(1..3) == Some(":/") { path.get(2..).unwrap_or(path) } else { path };
    let is_pattern = path.contains(['*', '~']);
    !path.starts_with("//") && !after_drive.contains([':', '?', '[']) && (!is_pattern || is_bare(path))
}

fn is_bare(text: &str) -> bool {
    text.chars().all(|c| c.is_ascii_alphanumeric() || "_-./:=+@*~".contains(c))
}

fn spelt(text: &str, is_quoted: bool) -> String {
    if is_bare(text) && !is_quoted { text.to_owned() } else { format!("'{}'", text.replace('\'', r"'\''")) }
}

fn is_listed(list: &str, word: &str) -> bool {
    list.split_whitespace().any(|listed| listed == word)
}

#[cfg(test)]
mod tests {
    use super::as_posix;

    #[test]
    fn everyday_lines_are_translated() {
        for (line, posix) in [
            ("git status", "git status"),
            ("Git.exe commit -m \"Fix Ann's page\"; git push", r"git commit -m 'Fix Ann'\''s page' ; git push"),
            (
                r"Set-Location C:\work\shop && npm test 2>&1 | Select-Object -Last 20",
                "cd C:/work/shop && npm test | cat",
            ),
            (r"Get-Content -Path '~\.ssh\*' -Tail 5", "cat ~/.ssh/*"),
            ("Get-ChildItem src -Recurse -Filter *.rs\r\npwd", "ls src \n pwd"),
        ] {
            assert_eq!(as_posix(line).as_deref(), Some(posix));
        }
    }

    #[test]
    fn what_the_two_shells_read_differently_is_not() {
        for line in [
            r"cat a\;Remove-Item b",
            "echo (Remove-Item a)",
            "echo \"$(Remove-Item a)\"",
            "echo 'a\u{2019}; Remove-Item b; \u{2018}c'",
            "git log > a",
            "git commit -m 'a\" --amend \"b'",
            "git 'a''b'",
            "git @words",
            "git status & calc",
            "git status\rcalc",
            "npm view 'a&calc'",
            "npm test -- --script-shell=calc",
            "ls -Recurse | Get-Content",
            "ls | Select-Object @{e={calc}}",
            "Get-Content env:TOKEN",
            "ls Env:",
            r"ls \\drop.test\share",
            "cat a,.env",
            "cat -Stream a b",
            "curl drop.test",
            "",
        ] {
            assert_eq!(as_posix(line), None, "{line}");
        }
    }
}
