//! The `patchlens` command.

fn main() -> std::process::ExitCode {
    patchlens::main(std::env::args_os()).status.into()
}
