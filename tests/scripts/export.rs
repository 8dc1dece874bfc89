//! `tensh export`, without Python. Each script in `tests/export/` must give the `.expected` file beside it: the
//! program's `main`, or for `whole.rhai` all of it. `tests/differential/compare.py` runs them under PyTorch.

use std::path::Path;

use libtest_mimic::{Failed, Trial};

use crate::{ROOT, expect_file, files, name_of, run, tensh};

pub fn trials() -> impl Iterator<Item = Trial> {
    let snapshots = files("tests/export", &["rhai"]).into_iter();
    snapshots.map(|script| Trial::test(name_of(&script), move || snapshot(&script))).chain([
        Trial::test("export: a script that fails is still exported", failing_script),
        Trial::test("export: what cannot be exported is refused", refusals),
        Trial::test("export: --filter and --device", options),
    ])
}

fn snapshot(script: &Path) -> Result<(), Failed> {
    let name = script.file_name().unwrap();
    let output = tensh(script.parent().unwrap()).arg("export").arg(name).output()?;
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let program = String::from_utf8(output.stdout)?.replace(env!("CARGO_PKG_VERSION"), "VERSION");
    let main = &program[program.find("def main").unwrap()..program.rfind("\n\nif __name__").unwrap()];
    expect_file(&script.with_extension("expected"), if name == "whole.rhai" { &program } else { main })
}

fn export(options: &[&str], script: &str) -> (Option<i32>, String) {
    let output = run(tensh(ROOT).args(["export", "-"]).args(options), script);
    (output.code, output.text)
}

fn failing_script() -> Result<(), Failed> {
    let (code, text) = export(&[], "let t = ones(6); t.view(4); t.zero_();");
    assert_eq!(code, Some(1));
    assert!(
        text.contains("    with raises(\"shape\"):\n        t.view(4)\n") && text.contains("error: shape")
    );
    assert!(!text.contains("\n    t.zero_()"));

    let (code, text) = export(&[], r#"test("a", || assert_eq(ones(1).item(), 2)); test("b", || ones(2));"#);
    assert_eq!(code, Some(1));
    assert!(text.contains("expect(torch.ones(1).item(), 1.0)") && text.contains("with test(\"b\"):"));
    Ok(())
}

fn refusals() -> Result<(), Failed> {
    for (script, message) in [
        ("let t = ", "error: syntax"),
        (
            "fn deep(n) { no_grad(|| if n > 0 { deep(n - 1) } else { ones(1) }) } deep(20);",
            "more than 16 deep",
        ),
        ("let t = zeros(1048577); t[[0, 0]] = ones(2);", "would have to spell out 1048577 elements"),
    ] {
        let (code, text) = export(&[], script);
        assert!(code == Some(1) && text.contains(message) && !text.contains("import torch"), "{text}");
    }
    let poisoned = run(tensh(ROOT).args(["export", "--poison", "scripts/tour.rhai"]), "");
    assert_eq!(poisoned.code, Some(2));
    Ok(())
}

fn options() -> Result<(), Failed> {
    let (_, text) = export(&["--filter", "wo"], r#"test("one", || ones(1)); test("two", || ones(2));"#);
    assert!(text.contains("with test(\"two\")") && !text.contains("with test(\"one\")"));

    let on_cuda = ["--emulate-cuda", "--device", "cuda"];
    let (_, text) = export(&on_cuda, r#"ones([1], #{ device: "cuda" });"#);
    assert!(text.contains("torch.ones([1], device=DEVICE)") && text.contains("sys.argv[1:] else \"cuda:0\""));
    let (_, text) = export(&on_cuda, "ones(1).cpu();");
    assert!(text.contains("The script names its devices") && text.contains("device=\"cuda:0\""));
    Ok(())
}
