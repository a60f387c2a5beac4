//! Programs whose output can be worked out, since it often becomes a path, a message or a script.

use sayso_action::values::paths;

use crate::Reader;
use crate::invoke::Call;
use crate::text::{SETTING, base_name, derived, is_known, unescape};

pub fn echo(reader: &mut Reader<'_>, call: &mut Call<'_>) {
    let is_option = |word: &&String| {
        word.strip_prefix('-').is_some_and(|it| !it.is_empty() && it.chars().all(|c| "neE".contains(c)))
    };
    let (options, words) = call.words.split_at(call.words.iter().take_while(is_option).count());
    let text = words.join(" ");
    if text.contains(SETTING) {
        reader.print_environment();
    }
    // Some shells decode escapes without being asked.
    let text = if options.concat().contains('e') || text.contains("\\x") || text.contains("\\0") {
        unescape(&text)
    } else {
        text
    };
    call.output = Some(if options.concat().contains('n') { text } else { text + "\n" });
}

pub fn printf(_: &mut Reader<'_>, call: &mut Call<'_>) {
    let mut words = call.words.iter().skip_while(|word| *word == "--");
    let format = unescape(words.next().map_or("", String::as_str)).replace("%%", "\0");
    let (mut words, mut output) = (words.peekable(), String::new());
    loop {
        let mut pieces = format.split('%');
        output += pieces.next().unwrap_or_default();
        for piece in pieces {
            let word = words.next().map_or("", String::as_str);
            output += &match piece.strip_prefix(['s', 'd']) {
                Some(rest) => format!("{word}{rest}"),
                None => derived([word]) + piece,
            };
        }
        if words.peek().is_none() || !format.contains('%') || output.len() > 1 << 20 {
            break;
        }
    }
    call.output = Some(output.replace('\0', "%") + &if words.peek().is_some() { derived([]) } else { String::new() });
}

pub fn cat(_: &mut Reader<'_>, call: &mut Call<'_>) {
    if call.arguments.options.is_empty() {
        call.output = if call.contents.is_empty() { call.input.map(Into::into) } else { Some(call.contents.concat()) };
    }
}

pub fn tee(reader: &mut Reader<'_>, call: &mut Call<'_>) {
    let text = call.input.map_or_else(|| derived([]), Into::into);
    for file in &call.arguments.operands {
        reader.write(file, &text, call.arguments.has("-a --append"), &call.scope);
    }
    call.output = Some(text);
}

pub fn path_tool(reader: &mut Reader<'_>, call: &mut Call<'_>) {
    let (scope, operand) = (&call.scope, call.operand(0).unwrap_or_default());
    let path = match call.name {
        _ if !is_known(operand) || call.arguments.operands.len() > 2 => return,
        "pwd" => scope.folder.clone(),
        "dirname" => operand
            .trim_end_matches('/')
            .rsplit_once('/')
            .map_or(".", |(folder, _)| if folder.is_empty() { "/" } else { folder })
            .to_owned(),
        "basename" => base_name(operand)
            .strip_suffix(call.operand(1).unwrap_or_default())
            .unwrap_or(base_name(operand))
            .to_owned(),
        "which" => format!("/usr/bin/{operand}"),
        "mktemp" => {
            let temporary = reader.variable("TMPDIR", scope);
            let in_temporary = operand.is_empty() || call.arguments.has("-t --tmpdir");
            let folder = call.arguments.value("-p --tmpdir").or(in_temporary.then_some(&temporary));
            let name = format!("{}{}", Some(operand).filter(|it| !it.is_empty()).unwrap_or("tmp."), reader.steps_left);
            let path = reader.path(&folder.map_or(name.clone(), |folder| format!("{folder}/{name}")), scope);
            reader.edit(&path, scope);
            path
        }
        _ => paths::real(&reader.path(operand, scope), reader.machine),
    };
    call.output = Some(path + "\n");
}
