//! Reading JSON that an attacker may have written.

pub use sayso_json::*;
use serde_json::Value;

/// A test of values against a JSON Schema, if `schema` is one. It may refer to no file or address.
pub fn validator(schema: &Value) -> Option<impl Fn(&Value) -> bool + use<>> {
    const URL: &str = "urn:sayso:schema";
    let (mut compiler, mut schemas) = (boon::Compiler::new(), boon::Schemas::new());
    compiler.use_loader(Box::new(boon::SchemeUrlLoader::new()));
    compiler.enable_format_assertions();
    compiler.add_resource(URL, schema.clone()).ok()?;
    let index = compiler.compile(URL, &mut schemas).ok()?;
    Some(move |value: &Value| schemas.validate(value, index).is_ok())
}
