//! Python that only computes, prints, and uses files that it names outright.
//!
//! Every module and attribute must be listed, so no object that reaches further can be had.

use tree_sitter::Node;

use super::{Uses, arguments_of, check_nodes, parent_as, plain_string, require, text};
use crate::harmless;
use crate::text::is_listed;

pub fn uses(code: &str) -> Option<Uses> {
    check_nodes(&tree_sitter_python::LANGUAGE.into(), code, |nodes| {
        let mut check = Check { code, uses: Uses::default(), paths: Vec::new(), divides: false, writes_text: false };
        for import in nodes.iter().filter(|node| matches!(node.kind(), "import_statement" | "import_from_statement")) {
            check.import(*import)?;
        }
        for node in nodes {
            check.node(*node)?;
        }
        // `/` joins paths.
        require(check.paths.is_empty() || !check.divides)?;
        check.uses.reads.extend(check.paths.clone());
        check.uses.writes.extend(check.paths.into_iter().filter(|_| check.writes_text));
        Some(check.uses)
    })
}

struct Check<'a> {
    code: &'a str,
    uses: Uses,
    /// The arguments of `Path`.
    paths: Vec<String>,
    divides: bool,
    writes_text: bool,
}

impl Check<'_> {
    fn import(&mut self, import: Node<'_>) -> Option<()> {
        let from = import.child_by_field_name("module_name").map(|module| text(module, self.code));
        let unlisted = from.filter(|module| !harmless::has("[python modules]", module));
        self.uses.imports.extend(unlisted.map(|module| module.replace('.', "/")));
        for item in import.children_by_field_name("name", &mut import.walk()) {
            let name = text(item.child_by_field_name("name").unwrap_or(item), self.code);
            let is_renamed = item.kind() == "aliased_import";
            if from.is_some() && unlisted.is_none() {
                // These are checked where they are used, under their own names.
                let is_checked_by_name = is_listed("Path replace write_text", name);
                require(harmless::has("[python attributes]", name) && !(is_renamed && is_checked_by_name))?;
            } else if from.is_some() || !harmless::has("[python modules]", name) {
                require(!is_renamed)?;
                self.uses.imports.extend([name.replace('.', "/"), name.split('.').next()?.to_owned()]);
            }
        }
        Some(())
    }

    fn node(&mut self, node: Node<'_>) -> Option<()> {
        match node.kind() {
            "match_statement" | "wildcard_import" | "exec_statement" | "class_definition" => None,
            // It could name an encoding in which the rest reads differently.
            "comment" => require(!text(node, self.code).contains("coding")),
            "binary_operator" | "augmented_assignment" => {
                self.divides |= matches!(node.child_by_field_name("operator")?.kind(), "/" | "/=");
                Some(())
            }
            "identifier" => self.name(node),
            _ => Some(()),
        }
    }

    fn name(&mut self, node: Node<'_>) -> Option<()> {
        let name = text(node, self.code);
        require(name.is_ascii())?;
        if node.parent()?.kind() == "dotted_name" || parent_as(node, "keyword_argument", "name").is_some() {
            return Some(());
        }
        if let Some(attribute) = parent_as(node, "attribute", "attribute") {
            self.writes_text |= name == "write_text";
            return match name {
                "__version__" | "__file__" => Some(()),
                "Path" => self.path(attribute),
                // With one argument, it is the method by which a path renames its file.
                "replace" => {
                    let arguments = arguments_of(attribute, "call")?;
                    let is_single = |argument: &Node<'_>| !argument.kind().ends_with("splat") && !argument.is_extra();
                    require(arguments.len() > 1 && arguments.iter().all(is_single))
                }
                _ => require(harmless::has("[python attributes]", name)),
            };
        }
        if self.uses.imports.iter().any(|module| module == name) {
            let attribute = parent_as(node, "attribute", "object")?.child_by_field_name("attribute")?;
            return require(is_listed("__version__ __file__", text(attribute, self.code)));
        }
        match name {
            "open" => self.open(node),
            "Path" => self.path(node),
            "__name__" => Some(()),
            _ => require(!name.starts_with("__") && !harmless::has("[python's other built-ins]", name)),
        }
    }

    fn open(&mut self, function: Node<'_>) -> Option<()> {
        let arguments = arguments_of(function, "call")?;
        let (file, others) = arguments.split_first()?;
        let file = plain_string(*file, self.code)?.to_owned();
        let only_reads = |argument: &Node<'_>| match argument.child_by_field_name("name") {
            Some(keyword) => is_listed("encoding errors newline", text(keyword, self.code)),
            None => plain_string(*argument, self.code).is_some_and(|mode| is_listed("r rb rt", mode)),
        };
        if !others.iter().all(only_reads) {
            self.uses.writes.push(file.clone());
        }
        self.uses.reads.push(file);
        Some(())
    }

    fn path(&mut self, class: Node<'_>) -> Option<()> {
        let [file] = arguments_of(class, "call")?[..] else { return None };
        self.paths.push(plain_string(file, self.code)?.to_owned());
        Some(())
    }
}
