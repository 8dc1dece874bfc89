//! The REPL on a pipe.

use crate::Folder;

fn typed(input: &str) -> String {
    Folder::new().piped(&[], input).ok()
}

#[test]
fn values_are_shown_with_their_layout_and_become_ans() {
    assert_eq!(
        typed("arange(4)[\"1::2\"]\nans.len() +\n  1\nans;\n()\n"),
        "tensor([1, 3])\nint64[2] on cpu, stride [2], offset 1\n3\n"
    );
}

#[test]
fn an_error_loses_no_variable_function_closure_or_import() {
    let folder = Folder::with(&[("lib.rhai", "fn three() { 3 }")]);
    let entries = "import \"lib\" as lib;\nfn two() {\n  2\n}\nlet f = || two();\nlet one = 1; oops(); let four = 4\n)\n[one, f.call(), lib::three()]";
    let run = folder.piped(&[], entries);
    run.fails(1, "there is no function `oops`");
    assert_eq!(run.out, "[1, 2, 3]\n");
}

#[test]
fn a_redefined_function_replaces_the_old_one() {
    assert_eq!(typed("fn f() { 1 }\nfn g() { f() }\ng()\nfn f() { 2 }\ng()\n"), "1\n2\n");
}

#[test]
fn a_function_can_take_the_name_of_a_built_in_one() {
    assert_eq!(
        typed("fn relu() { 1 }\nfn sum(t) { 2 }\n[ones(1).relu(), sum(ones(1)), relu(-ones(1)).item()]"),
        "[1, 2, 0.0]\n"
    );
}

#[test]
fn vars_says_what_shares_a_storage_and_reset_forgets_it() {
    let shown = typed(
        "let t = zeros(2, 3)\nlet row = t[1]\nlet copy = t.clone()\nfn f(x) { x }\n:vars\n:reset\n:vars\n",
    );
    let expected = "\
t     float32[2, 3] on cpu; shares a storage with row
row   float32[3] on cpu, offset 3; shares a storage with t
copy  float32[2, 3] on cpu
fn f(x)
there are no variables
";
    assert_eq!(shown, expected);
}

#[test]
fn a_saved_session_runs_as_a_script_and_overwrites_nothing() {
    let folder = Folder::new();
    let entries = "let t = arange(3) // three\nt.oops()\nt + 1\nprint(ans.tolist())\n:save my session.rhai\n1\n:save my session.rhai\n";
    folder.piped(&[], entries).fails(1, "`:save!` replaces it");
    assert_eq!(
        folder.read("my session.rhai"),
        "let t = arange(3); // three\nlet ans = t + 1;\nprint(ans.tolist());\n"
    );
    assert_eq!(folder.piped(&[], ":load \"my session.rhai\"\nt.len()").ok(), "[1, 2, 3]\n3\n");
}

#[test]
fn a_saved_session_keeps_the_last_definition_of_a_function() {
    let folder = Folder::new();
    let entries = "fn f() { 1 }\nfn f(x) { x } fn g() { 0 }\nfn f() { 2 }\nfn g() { 3 }\nprint([f(), f(7), g()])\n:save s.rhai\n";
    assert!(folder.piped(&[], entries).ok().contains("only the last definition of `f`"));
    assert_eq!(folder.piped(&[], ":load s.rhai").ok(), "[2, 7, 3]\n");
}

#[test]
fn a_script_can_lead_into_the_repl_even_if_it_fails() {
    let folder = Folder::with(&[("start.rhai", "let n = args.len(); fn next(n) { n + 1 } throw 1;")]);
    assert_eq!(folder.piped(&["-i", "start.rhai", "a"], "next(n)").out, "2\n");
}

#[test]
fn help_shows_a_function_a_group_or_a_search() {
    assert!(typed(":help").contains(":vars"));
    assert!(typed(":help cuda.synchronize").starts_with("cuda::synchronize(device"));
    assert!(typed(":help +").contains("`add`"));
    assert!(typed(":help view").starts_with("view(input"));
    assert!(typed(":help products").contains("\nbmm "));
    assert!(typed(":help overlap").starts_with("has_internal_overlap "));
}

#[test]
fn time_runs_the_code_once() {
    let shown = typed("let n = 0\n:time n += 1\nn");
    assert!(shown.starts_with("took ") && shown.ends_with("s\n1\n"), "{shown}");
}

#[test]
fn emulation_is_announced_and_a_timeout_ends_only_its_entry() {
    let run = Folder::new().piped(&["--emulate-cuda", "--timeout", "0.5"], "loop {}\n1\nexit(0)\n2");
    run.fails(0, "CUDA is emulated");
    assert!(run.err.contains("error: timeout") && run.out == "1\n", "{run:?}");
}
