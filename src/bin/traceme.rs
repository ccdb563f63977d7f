//! The `traceme` command.

fn main() -> std::process::ExitCode {
    traceme::cli::main()
}
