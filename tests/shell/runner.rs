//! `tensh test`.

use crate::{Folder, Run};

const MIXED: &str = r#"
test("passes", || print("qui" + "et"));
test("it's <wrong>", || { print("loud & \x1b[2J\x00\uffffclear"); assert_eq(1, 2) });
test("waits", || skip("no GPU"));
test("passes too", || ());
"#;

impl Run {
    #[track_caller]
    fn counts(&self, code: i32, counts: &str) {
        assert!(
            self.code == Some(code) && self.out.lines().last() == Some(counts),
            "{}\n{}",
            self.out,
            self.err
        );
    }

    fn failures(&self) -> Vec<&str> {
        self.out.lines().filter_map(|line| line.strip_prefix("FAIL ")).collect()
    }
}

#[test]
fn a_failure_is_named_and_then_shown_with_its_output() {
    let run = Folder::with(&[("a.rhai", MIXED)]).tensh(&["test", "a.rhai"]);
    run.counts(1, "2 passed, 1 failed, 1 skipped");
    assert_eq!(run.failures(), ["a.rhai: it's <wrong>"]);
    assert!(
        ["loud &", "got 1, but want 2", "waits (no GPU)"].iter().all(|part| run.out.contains(part)),
        "{}",
        run.out
    );
    assert!(!run.out.contains("quiet") && !run.out.contains(['\u{1b}', '\0']), "{}", run.out);
}

#[cfg(unix)]
#[test]
fn the_rerun_command_runs_only_that_test_with_the_same_settings() {
    let folder = Folder::with(&[("my tests/a.rhai", MIXED)]);
    let run = folder.tensh(&["--emulate-cuda", "test", "my tests"]);
    let rerun = folder.sh(run.out.lines().find_map(|line| line.strip_prefix("rerun: ")).unwrap());
    rerun.counts(1, "0 passed, 1 failed, 0 skipped");
    assert!(rerun.out.contains("CUDA was emulated"));
}

#[test]
fn tests_can_be_listed_and_filtered() {
    let folder = Folder::with(&[
        ("t/a.rhai", MIXED),
        ("t/deep/b.rhai", "throw 1"),
        ("t/.hidden/c.rhai", ""),
        ("t/notes.txt", ""),
    ]);
    let listed = folder.tensh(&["test", "--list", "t", "t/a.rhai"]).ok().replace('\\', "/");
    assert_eq!(
        listed,
        "t/a.rhai: passes\nt/a.rhai: it's <wrong>\nt/a.rhai: waits\nt/a.rhai: passes too\nt/deep/b.rhai: (top level)\n"
    );
    folder.tensh(&["test", "t", "--filter", "passes"]).counts(0, "2 passed, 0 failed, 0 skipped");
    folder.tensh(&["test", "t", "--filter", "passes", "--exact"]).counts(0, "1 passed, 0 failed, 0 skipped");
    folder.tensh(&["test", "t", "--filter", "b.rhai"]).counts(1, "0 passed, 1 failed, 0 skipped");
}

#[test]
fn finding_no_test_is_an_error() {
    let folder = Folder::with(&[("empty/notes.txt", ""), ("a.rhai", MIXED)]);
    folder.tensh(&["test", "empty"]).fails(1, "no test was found");
    folder.tensh(&["test", "a.rhai", "--filter", "nothing"]).fails(1, "no test matches");
    folder.tensh(&["test", "a.rhai", "missing"]).fails(2, "cannot read missing");
}

#[test]
fn a_file_that_does_not_parse_hangs_or_leaves_does_not_stop_the_rest() {
    let folder = Folder::with(&[
        ("1.rhai", "test(\"never\", || );"),
        ("2.rhai", "test(\"hangs\", || { loop {} }); test(\"after\", || ()); loop {}"),
        ("3.rhai", "test(\"before\", || ()); ones(2).view(3); test(\"never\", || ());"),
        ("4.rhai", "test(\"leaves\", || exit()); test(\"after\", || ());"),
        ("5.rhai", "assert(true)"),
    ]);
    let run = folder.tensh(&[
        "test",
        "1.rhai",
        "2.rhai",
        "3.rhai",
        "4.rhai",
        "5.rhai",
        "--timeout",
        "1",
        "--jobs",
        "1",
    ]);
    assert_eq!(
        run.failures(),
        [
            "1.rhai: (top level)",
            "2.rhai: hangs",
            "2.rhai: (top level)",
            "3.rhai: (top level)",
            "4.rhai: leaves"
        ]
    );
    run.counts(1, "4 passed, 5 failed, 0 skipped");
}

#[cfg(target_os = "linux")]
#[test]
fn a_process_that_dies_or_blocks_is_a_failure_of_its_current_test() {
    let folder = Folder::with(&[
        ("1.rhai", "test(\"dies\", || { let s = `x`; s.pad(20000, 'x'); let t = s; s.replace(`x`, t) })"),
        ("2.rhai", "test(\"blocks\", || { import \"lib/pipe\"; })"),
        ("3.rhai", ""),
    ]);
    let run =
        folder.sh("mkdir lib; mkfifo lib/pipe.rhai; tensh test ?.rhai --max-memory 64M --timeout 2 -j 3");
    assert!(run.out.contains("FAIL 1.rhai: dies") && run.out.contains("FAIL 2.rhai: blocks"), "{}", run.out);
    assert!(run.out.contains("error: crash") && run.out.contains("error: timeout"), "{}", run.out);
    run.counts(1, "1 passed, 2 failed, 0 skipped");
}

#[test]
fn files_do_not_see_each_others_state() {
    let script = r#"
        assert_eq([cuda::current_device(), allocator("cpu").stats().allocations], [0, 0]);
        ones(1000);
        allocator("cpu").set_limit(1);
        cuda::set_device(1);"#;
    let folder = Folder::with(&[("a.rhai", script), ("b.rhai", script)]);
    folder.tensh(&["test", ".", "-j", "1", "--emulate-cuda"]).counts(0, "2 passed, 0 failed, 0 skipped");
}

#[test]
fn fail_fast_stops_within_the_file_and_starts_no_other() {
    let run =
        Folder::with(&[("a.rhai", MIXED), ("b.rhai", "")]).tensh(&["test", ".", "-j", "1", "--fail-fast"]);
    run.counts(1, "1 passed, 1 failed, 0 skipped");
    assert!(run.out.contains("1 file unfinished"));
}

#[test]
fn poison_finds_a_test_that_relies_on_zeros() {
    let folder = Folder::with(&[("a.rhai", "assert_eq(empty(2), zeros(2))")]);
    folder.tensh(&["test", "a.rhai"]).counts(0, "1 passed, 0 failed, 0 skipped");
    folder.tensh(&["test", "a.rhai", "--poison"]).counts(1, "0 passed, 1 failed, 0 skipped");
}

#[test]
fn junit_and_json_keep_the_users_text_as_text() {
    let folder = Folder::with(&[("a.rhai", MIXED)]);
    let run = folder.tensh(&[
        "test",
        "a.rhai",
        "--junit",
        "out/report.xml",
        "--error-format",
        "json",
        "--color",
        "always",
    ]);
    assert_eq!(run.diagnostic()["labels"][0]["text"], "assert_eq(1, 2)");
    let xml = folder.read("out/report.xml");
    for part in [
        r#"tests="4""#,
        r#"failures="1""#,
        "s &lt;wrong&gt;",
        r#"type="assertion""#,
        "loud &amp;",
        r#"<skipped message="no GPU""#,
    ] {
        assert!(xml.contains(part), "{part} is not in {xml}");
    }
    assert!(!xml.contains(['\u{1b}', '\0', '\u{ffff}']));
    folder.tensh(&["test", "--junit", "a.rhai", "."]).fails(1, "that is a script");
    assert_eq!(folder.read("a.rhai"), MIXED);
}

#[test]
fn snapshots_are_recorded_compared_and_pruned() {
    let script = |value: &str, more: &str| format!("test(\"a\", || assert_snapshot({value})); {more}");
    let folder =
        Folder::with(&[("s.rhai", &script("#{ t: arange(3)[1..] }", "test(\"b\", || assert_snapshot(1))"))]);
    let test = |options: &[&str]| folder.tensh(&[&["test", "s.rhai"], options].concat());
    test(&[]).counts(1, "0 passed, 2 failed, 0 skipped");
    assert!(test(&["--bless"]).ok().contains("2 snapshots changed"));
    let recorded = "1 of \"a\"\n| .t = int64[2], stride [1], offset 1\n| tensor([1, 2])\n\n1 of \"b\"\n| 1\n";
    assert_eq!(folder.read("s.snap"), recorded);
    test(&["--emulate-cuda", "--device", "cuda"]).counts(0, "2 passed, 0 failed, 0 skipped");

    folder.write("s.rhai", script("zeros(2000)", ""));
    assert!(test(&[]).out.contains("-tensor([1, 2])"));
    test(&["--bless", "--filter", "a"]).ok();
    assert!(folder.read("s.snap").contains("of \"b\""));
    test(&["--bless"]).ok();
    assert!(!folder.read("s.snap").contains("of \"b\""));

    folder.write("s.rhai", script("{ let t = zeros(2000); t[1000] = 1; t }", ""));
    test(&[]).counts(1, "0 passed, 1 failed, 0 skipped");
}
