//! Gives the target that `SAYSO_FUZZ` names libFuzzer's inputs, or else the files in the arguments.

#![cfg_attr(feature = "libfuzzer", no_main)]
#![allow(dead_code, unused_imports, reason = "the borrowed modules hold more than their parsers")]

mod targets;

// These parsers are private to their crates, so their files are compiled in, under the names that they expect.
#[path = "../../crates/sayso-proxy/src/buffer.rs"]
mod buffer;
#[path = "../../crates/sayso-setup/src/document/mod.rs"]
mod document;
#[path = "../../crates/sayso-proxy/src/endpoint.rs"]
mod endpoint;
#[path = "../../crates/sayso-hooks/src/event.rs"]
mod event;
#[path = "../../crates/sayso-proxy/src/failure.rs"]
mod failure;
#[path = "../../crates/sayso-proxy/src/request/outline.rs"]
mod outline;
#[path = "../../crates/sayso-proxy/src/reply/mod.rs"]
mod reply;
#[path = "../../crates/sayso-proxy/src/client/script.rs"]
mod script;
#[path = "../../crates/sayso-hooks/src/tool.rs"]
mod tool;
#[path = "../../crates/sayso-mcp/src/wire/mod.rs"]
mod wire;

use std::sync::LazyLock;

use sayso_hosts::Host;

static TARGET: LazyLock<fn(&str)> =
    LazyLock::new(|| targets::named(&std::env::var("SAYSO_FUZZ").unwrap_or_default()).expect("no such target"));

#[cfg(not(feature = "libfuzzer"))]
fn main() {
    for path in std::env::args().skip(1) {
        eprintln!("{path}");
        TARGET(&String::from_utf8_lossy(&std::fs::read(path).expect("an input cannot be read")));
    }
}

/// A panic cannot leave this function, so it aborts, which libFuzzer reports.
///
/// # Safety
///
/// `data` points to `size` bytes.
#[cfg(feature = "libfuzzer")]
#[unsafe(export_name = "LLVMFuzzerTestOneInput")]
unsafe extern "C" fn test_one_input(data: *const u8, size: usize) -> i32 {
    // SAFETY: the caller's promise.
    TARGET(&String::from_utf8_lossy(unsafe { std::slice::from_raw_parts(data, size) }));
    0
}
