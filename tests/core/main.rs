//! Seeded property tests of the core against a naive model.
//!
//! Every kernel shape meets random dtypes and layouts, at sizes on both sides of its vector, tile and thread
//! thresholds. `TENSH_CASES=100` runs a hundred times as many cases, and `TENSH_CASE=7` only the one numbered 7.

mod cases;
mod graph;
mod index;
mod large;
mod map;
mod matmul;
mod model;
mod reduce;
mod rows;
mod sort;
mod threads;

/// Runs the kernel tests again in a process that is held to lesser instructions.
#[cfg(target_arch = "x86_64")]
fn rerun_with(isa: &str) {
    let modules = ["index::", "map::", "matmul::", "reduce::", "rows::", "sort::"];
    let mut command = std::process::Command::new(std::env::current_exe().unwrap());
    let output = command.args(modules).env("TENSH_ISA", isa).output().unwrap();
    let report = String::from_utf8_lossy(&output.stdout);
    assert!(output.status.success() && report.contains("matmul::"), "{}\n{report}", output.status);
}

#[test]
#[cfg(target_arch = "x86_64")]
fn kernels_hold_with_avx2() {
    rerun_with("avx2");
}

#[test]
#[cfg(target_arch = "x86_64")]
fn kernels_hold_with_portable_loops() {
    rerun_with("portable");
}
