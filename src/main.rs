//! The `tensh` command.

fn main() {}
