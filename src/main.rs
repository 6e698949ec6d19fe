//! The `lifestream` program.

fn main() -> std::process::ExitCode {
    lifestream::cli::main()
}
