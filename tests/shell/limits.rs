//! What a script cannot do to its process.

use crate::{Folder, eval};

#[test]
fn length_and_nesting_are_limited() {
    let folder = Folder::new();
    let run = |text: String| folder.piped(&["-"], text);
    assert_eq!(run("\n".repeat(65_533) + "print(1)").ok(), "1\n");
    run("\n".repeat(65_534) + "print(1)").fails(1, "more than 65534 lines");
    run(" ".repeat(65_534) + "1").fails(1, "more than 65534 characters");
    for (open, close) in [
        ("(", ")"),
        ("[", "]"),
        ("{", "}"),
        ("-(", ")"),
        ("|| ", ""),
        ("`${", "}`"),
        ("1 +\n", ""),
        ("if true {} else\n", ""),
        ("!", ""),
    ] {
        run(format!("{}1{}", open.repeat(10_000), close.repeat(10_000))).fails(1, "error: limit");
    }
    assert_eq!(run(format!("print({}1{})", "(".repeat(100), ")".repeat(100))).ok(), "1\n");
}

#[test]
fn deep_recursion_and_deep_values_fit_the_stack() {
    assert_eq!(eval("fn depth(n) { if n == 0 { 0 } else { 1 + depth(n - 1) } } depth(900)").ok(), "900\n");
    assert_eq!(
        eval("let f; f = |n| if n == 0 { 0 } else { 1 + call(f, n - 1) }; call(f, 400)").ok(),
        "400\n"
    );
    assert_eq!(eval("let f = || 0; for i in 0..300000 { let g = f; f = || g; } f = 1; f").ok(), "1\n");
}

#[test]
fn huge_requests_are_errors() {
    let requests = [
        "zeros([1 << 50])",
        "ones(1).expand([1 << 50]).tolist()",
        "blob(1 << 50)",
        "[].pad(1 << 62, 0)",
        "`x`.pad(1 << 50, 'x')",
    ];
    for code in requests {
        eval(code).fails(1, "error: out_of_memory");
    }
}

#[test]
fn values_that_keep_growing_meet_the_memory_limit() {
    let folder = Folder::new();
    let growth = "let s = `x`; loop { s += s; }\ns = 0\n6 * 7\n";
    let run = folder.piped(&["--max-memory", "64M"], growth);
    run.fails(1, "error: out_of_memory");
    assert_eq!(run.out, "42\n");
}

#[cfg(target_os = "linux")]
#[test]
fn a_value_that_outgrows_memory_in_one_step_does_not_abort() {
    let code = "let s = `x`; s.pad(20000, 'x'); let t = s; s.replace(`x`, t)";
    Folder::new().tensh(&["--max-memory", "64M", "-e", code]).fails(1, "error: out_of_memory");
}

#[cfg(target_os = "linux")]
#[test]
fn limits_hold_in_a_small_address_space() {
    let run = |code: &str| Folder::new().sh(&format!("ulimit -v 1000000; tensh -e '{code}'"));
    assert_eq!(run("ones(1 << 22).sum().item()").ok(), "4194304.0\n");
    run("ones(1 << 28)").fails(1, "error: out_of_memory");
    run("let a = [1]; loop { a += a; }").fails(1, "error: out_of_memory");
    run("fn f() { f() } f()").fails(1, "error: limit");
}

#[test]
fn a_timeout_stops_loops_sleep_and_attempts_to_catch_it() {
    for code in ["loop {}", "sleep(1000)", "loop { try { [1].map(|x| { loop {} }); } catch {} }"] {
        Folder::new().tensh(&["--timeout", "0.05", "-e", code]).fails(1, "error: timeout");
    }
}

#[cfg(unix)]
#[test]
fn a_closed_pipe_ends_the_program_quietly() {
    assert_eq!(Folder::new().sh("tensh -e 'loop { print(1) }' | head -n 1").ok(), "1\n");
}

#[cfg(target_os = "linux")]
#[test]
fn a_full_disk_is_an_error() {
    Folder::new().sh("tensh -e 1 > /dev/full").fails(1, "cannot write the output");
}
