//! Mistakes in `sayso.toml`.

use sayso_settings::Config;

#[test]
fn mistakes_name_the_line_and_the_fix() {
    for (text, expected) in [
        ("\n[[allow]]\neffect = 'sned'", "sayso.toml:3: unknown variant `sned`, expected one of `read`"),
        ("\n[[allow]]\neffect = 'send'", "sayso.toml:2: this permission names no target or tool; add `to"),
        ("[tools.a]\nhidden = true", "sayso.toml:2: unknown field `hidden`, expected one of"),
    ] {
        let error = Config::parse("sayso.toml", text).unwrap_err().to_string();
        assert!(error.starts_with(expected), "{error}");
    }
}
