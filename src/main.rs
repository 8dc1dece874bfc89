//! The `tensh` command.

#[global_allocator]
static ALLOCATOR: tensh::shell::Metered = tensh::shell::Metered;

fn main() -> std::process::ExitCode {
    tensh::shell::main()
}
