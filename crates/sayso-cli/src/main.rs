use std::process::ExitCode;

/// A busy server would spend a sixth of its time in the system's.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    sayso_cli::run(std::env::args_os())
}
