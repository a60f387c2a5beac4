fn main() {
    // On macOS the interpreter's symbols must be left for it to supply, also when plain `cargo build` links this.
    if std::env::var("CARGO_CFG_TARGET_OS").is_ok_and(|system| system == "macos") {
        println!("cargo::rustc-cdylib-link-arg=-Wl,-undefined,dynamic_lookup");
    }
}
