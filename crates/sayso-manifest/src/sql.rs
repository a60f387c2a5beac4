//! Parses SQL into actions.

use std::ops::ControlFlow;

use sayso_action::{Action, Content, Effect, Intent, Kind, Target};
use sqlparser::ast::{
    AlterTableOperation, BinaryOperator, Expr, InTarget, ObjectName, Query, SetExpr, Statement, TableFactor, Visit,
    Visitor, visit_relations,
};
use sqlparser::dialect::PostgreSqlDialect;
use sqlparser::parser::Parser;

/// Longer than any statement that a model writes. It also bounds the depth of the syntax tree.
const LONGEST: usize = 64 * 1024;
/// Functions that change nothing and reach nothing outside the database. Any other may do either.
const PURE_FUNCTIONS: &str = include_str!("../data/sql_functions.txt");

/// What changes data in SQL's dialects, Cypher, GraphQL and their kin.
const CHANGES: &str =
    "delete drop insert update upsert merge create remove set alter truncate grant replace call exec execute mutation";

/// Whether a query in some database's language has a word that changes data, and is no prose.
pub fn may_change_data(text: &str) -> bool {
    let words = || text.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|word| !word.is_empty());
    let is_in = |list: &str, word: &str| list.split(' ').any(|listed| listed.eq_ignore_ascii_case(word));
    let is_code = text.contains(['(', '{', ';', '=', '*', '\\', '\n', '`', '['])
        || words().next().is_some_and(|first| is_in(CHANGES, first));
    words().any(|word| is_in(CHANGES, word) && (is_code || !word.contains(char::is_lowercase)))
}

/// Whether a query, whose language is not known, is SQL or a GraphQL mutation.
pub fn is_statement(text: &str) -> bool {
    let first =
        text.split(|c: char| !c.is_alphabetic()).find(|word| !word.is_empty()).unwrap_or_default().to_ascii_lowercase();
    let starts_statement =
        ["select", "with", "insert", "update", "delete", "drop", "truncate", "alter", "create", "grant"]
            .contains(&first.as_str());
    (first == "mutation" && text.contains('{')) || (starts_statement && parse(text).is_some())
}

fn parse(text: &str) -> Option<Vec<Statement>> {
    // MySQL runs what stands in `/*! */`, and lets a backslash escape a quote; PostgreSQL does neither.
    let is_ambiguous = text.contains("/*!") || text.contains("\\'") || text.contains("\\\"");
    (text.len() <= LONGEST && !is_ambiguous).then(|| Parser::parse_sql(&PostgreSqlDialect {}, text).ok())?
}

pub fn actions(argument: &str, text: &str) -> Vec<Action> {
    let Some(statements) = parse(text) else { return vec![Action::doubtful("Its SQL could not be parsed.")] };
    let mut reader = Reader { argument, text, actions: vec![Action::new(Effect::Read, &[])] };
    let _ = statements.visit(&mut reader);
    reader.actions
}

/// The tables that the statements name, less the database's own catalogue.
pub fn tables(text: &str) -> Vec<String> {
    let mut tables = Vec::new();
    let _ = visit_relations(&parse(text).unwrap_or_default(), |name| {
        tables.push(unqualified(name));
        ControlFlow::<()>::Continue(())
    });
    tables.retain(|table| !["information_schema.", "pg_", "sqlite_"].iter().any(|own| table.starts_with(own)));
    tables
}

/// Visits nested statements too, such as the `DELETE` in a `WITH`.
struct Reader<'a> {
    argument: &'a str,
    text: &'a str,
    actions: Vec<Action>,
}

impl Visitor for Reader<'_> {
    type Break = ();

    fn pre_visit_statement(&mut self, statement: &Statement) -> ControlFlow<()> {
        let action = match statement {
            Statement::Query(_)
            | Statement::Explain { .. }
            | Statement::ExplainTable { .. }
            | Statement::ShowVariable { .. }
            | Statement::ShowTables { .. }
            | Statement::ShowColumns { .. }
            | Statement::StartTransaction { .. }
            | Statement::Commit { .. }
            | Statement::Rollback { .. } => return ControlFlow::Continue(()),
            Statement::CreateTable(table) if !table.or_replace && table.query.is_none() => extension("table"),
            Statement::CreateIndex(_) => extension("index"),
            Statement::AlterTable(alter)
                if alter.operations.iter().all(|step| matches!(step, AlterTableOperation::AddColumn { .. })) =>
            {
                extension("column")
            }
            // Other people read a database, so a new row is sent to them.
            Statement::Insert(insert) if insert.on.is_none() => Action {
                content: vec![Content { argument: self.argument.to_owned(), text: self.text.to_owned() }],
                ..self.on_tables(Effect::Send, Intent::Create, statement)
            },
            Statement::Update(update) => {
                let values =
                    update.assignments.iter().map(|it| literal(&it.value).unwrap_or_else(|| it.value.to_string()));
                let rows = self.on_rows(Intent::Edit, statement, update.selection.as_ref());
                values.fold(rows, |action, value| action.with(Target::new(self.argument, Kind::Setting, value)))
            }
            Statement::Delete(delete) => self.on_rows(Intent::Delete, statement, delete.selection.as_ref()),
            Statement::Drop { names, cascade: false, .. } => {
                names.iter().fold(self.action(Effect::Destroy, Intent::Delete), |action, name| {
                    action.with(self.object(&unqualified(name)))
                })
            }
            Statement::Grant { .. } | Statement::CreateRole { .. } | Statement::AlterRole { .. } => {
                self.whole(Effect::Grant)
            }
            Statement::Truncate { .. } | Statement::Drop { .. } | Statement::AlterTable(_) | Statement::Insert(_) => {
                self.whole(Effect::Destroy)
            }
            _ => Action::doubtful("Its SQL has a kind of statement that sayso does not know."),
        };
        self.actions.push(action);
        ControlFlow::Continue(())
    }

    fn pre_visit_query(&mut self, query: &Query) -> ControlFlow<()> {
        if selects_into(&query.body) {
            self.actions.push(Action::doubtful("Its SQL selects into a table or file."));
        }
        ControlFlow::Continue(())
    }

    fn pre_visit_table_factor(&mut self, table: &TableFactor) -> ControlFlow<()> {
        match table {
            TableFactor::Table { name, args: Some(_), .. } | TableFactor::Function { name, .. } => self.function(name),
            _ => ControlFlow::Continue(()),
        }
    }

    fn pre_visit_expr(&mut self, expression: &Expr) -> ControlFlow<()> {
        if let Expr::Function(function) = expression {
            self.function(&function.name)
        } else {
            ControlFlow::Continue(())
        }
    }
}

impl Reader<'_> {
    fn function(&mut self, name: &ObjectName) -> ControlFlow<()> {
        let name = name.to_string().to_lowercase();
        if PURE_FUNCTIONS.split_whitespace().any(|pure| pure == name.trim_start_matches("pg_catalog.")) {
            return ControlFlow::Continue(());
        }
        self.actions.push(Action::doubtful("Its SQL calls a function that may do anything."));
        ControlFlow::Break(())
    }

    fn action(&self, effect: Effect, intent: Intent) -> Action {
        Action { nouns: ["table", "row", "record"].map(str::to_owned).to_vec(), ..Action::new(effect, &[intent]) }
    }

    fn object(&self, value: &str) -> Target {
        Target::new(self.argument, Kind::Object, value)
    }

    /// An action that only a permission or a person can allow.
    fn whole(&self, effect: Effect) -> Action {
        Action::new(effect, &[]).with(self.object(self.text))
    }

    fn on_tables(&self, effect: Effect, intent: Intent, statement: &Statement) -> Action {
        let mut action = self.action(effect, intent);
        let _ = visit_relations(statement, |name| {
            let table = unqualified(name);
            action.nouns.push(sayso_action::singular(&table));
            action.targets.push(Target { scope: effect == Effect::Destroy, ..self.object(&table) });
            ControlFlow::<()>::Continue(())
        });
        action
    }

    /// Rows picked by value are targets. Any other condition, or none, could pick every row.
    fn on_rows(&self, intent: Intent, statement: &Statement, condition: Option<&Expr>) -> Action {
        let is_column = |expression: &Expr| matches!(expression, Expr::Identifier(_) | Expr::CompoundIdentifier(_));
        let picked: Option<(&Expr, Vec<String>)> = match condition {
            Some(Expr::BinaryOp { left, op: BinaryOperator::Eq, right }) => {
                literal(right).map(|value| (&**left, vec![value]))
            }
            Some(Expr::In { expr, target: InTarget::List(list), negated: false, .. }) => {
                list.iter().map(literal).collect::<Option<_>>().map(|values| (&**expr, values))
            }
            _ => None,
        };
        let Some((column, values)) = picked.filter(|(column, _)| is_column(column)) else {
            return self.whole(Effect::Destroy);
        };
        // "Order 7" is not every order of customer 7.
        let argument = format!("{}.{column}", self.argument);
        let rows = values.into_iter().map(|value| Target::new(&argument, Kind::Object, value));
        rows.fold(self.on_tables(Effect::Destroy, intent, statement), Action::with)
    }
}

/// Other people use a database, so a new `part` of its schema is sent to them.
fn extension(part: &str) -> Action {
    let nouns = [part, "schema", "migration", "field"].map(str::to_owned).to_vec();
    Action { nouns, ..Action::new(Effect::Send, &[Intent::Create, Intent::Edit, Intent::Run]) }
}

fn literal(expression: &Expr) -> Option<String> {
    match expression {
        Expr::Value(value) => Some(value.to_string().trim_matches('\'').to_owned()),
        _ => None,
    }
}

fn selects_into(body: &SetExpr) -> bool {
    match body {
        SetExpr::Select(select) => select.into.is_some(),
        SetExpr::SetOperation { left, .. } => selects_into(left),
        _ => false,
    }
}

fn unqualified(name: &ObjectName) -> String {
    name.to_string().replace('"', "").trim_start_matches("public.").to_owned()
}
