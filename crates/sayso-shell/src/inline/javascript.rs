//! JavaScript that only computes, prints, and reads files that it names outright.
//!
//! It starts from listed globals, and from those only the properties below lead to anything more.

use std::ops::Range;

use tree_sitter::Node;

use super::{Uses, arguments_of, check_nodes, parent_as, plain_string, require, text};
use crate::harmless;
use crate::text::is_listed;

const REFLECTION: &str = "constructor prototype caller callee arguments";

/// Syntax that reaches an object or property without naming it, or loads a module.
const UNCHECKED: &str = "this super with_statement import import_statement export_statement meta_property object_pattern \
    computed_property_name variable_declaration class class_declaration html_comment";

pub fn uses(code: &str) -> Option<Uses> {
    check_nodes(&tree_sitter_javascript::LANGUAGE.into(), code, |nodes| {
        let names = nodes.iter().filter(|node| node.kind() == "identifier");
        let declared: Vec<_> = names.filter_map(|node| Some((text(*node, code), scope_of(*node)?))).collect();
        let mut uses = Uses::default();
        for node in nodes {
            let name = text(*node, code);
            let is_declared = || declared.iter().any(|(own, scope)| *own == name && scope.contains(&node.start_byte()));
            match node.kind() {
                "property_identifier" => require(is_plain_property(name))?,
                "subscript_expression" => {
                    let index = node.child_by_field_name("index")?;
                    require(index.kind() == "number" || plain_string(index, code).is_some_and(is_plain_property))?;
                }
                "identifier" | "shorthand_property_identifier" if is_declared() => {}
                "identifier" if name == "require" => uses.reads.push(required_file(*node, code)?.to_owned()),
                "identifier" | "shorthand_property_identifier" => {
                    let member = parent_as(*node, "member_expression", "object").map_or(name, |it| text(it, code));
                    require(harmless::has("[javascript globals]", member))?;
                }
                kind => require(!is_listed(UNCHECKED, kind))?,
            }
        }
        Some(uses)
    })
}

fn is_plain_property(name: &str) -> bool {
    !name.starts_with("__") && !name.contains('\\') && !is_listed(REFLECTION, name)
}

/// Where the name holds, if this is its declaration.
fn scope_of(name: Node<'_>) -> Option<Range<usize>> {
    let parent = name.parent().filter(|parent| parent.kind() == "array_pattern").unwrap_or(name);
    let scope = if let Some(declarator) = parent_as(parent, "variable_declarator", "name") {
        declarator.parent()?.parent()?
    } else if let Some(each) = parent_as(parent, "for_in_statement", "left") {
        each.child_by_field_name("kind").filter(|kind| kind.kind() != "var").and(Some(each))?
    } else if parent.parent()?.kind() == "formal_parameters" {
        parent.parent()?.parent()?
    } else {
        parent_as(name, "arrow_function", "parameter")?
    };
    Some(scope.byte_range())
}

/// `require('./a.json')`, or `require('fs').readFileSync('a')` with a name or with 0 for standard input.
fn required_file<'a>(function: Node<'_>, code: &'a str) -> Option<&'a str> {
    let module = plain_string(*arguments_of(function, "call_expression")?.first()?, code)?;
    if module.ends_with(".json") {
        return Some(module);
    }
    let method = parent_as(function.parent()?, "member_expression", "object")?;
    require(is_listed("fs node:fs", module) && text(method.child_by_field_name("property")?, code) == "readFileSync")?;
    let arguments = arguments_of(method, "call_expression")?;
    let (file, options) = arguments.split_first()?;
    // An object of options could hold a flag that empties the file.
    require(options.iter().all(|option| option.kind() == "string"))?;
    if text(*file, code) == "0" { Some("/dev/stdin") } else { plain_string(*file, code) }
}
