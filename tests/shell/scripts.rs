//! Running a file, `-e` and standard input.

use serde_json::json;

use crate::{Folder, eval};

#[test]
fn code_comes_from_a_file_an_option_or_standard_input() {
    let folder = Folder::with(&[("sum.rhai", "print(arange(4).sum().item()); 99")]);
    assert_eq!(folder.tensh(&["sum.rhai"]).ok(), "6\n");
    assert_eq!(folder.piped(&["-", "x"], "print(args)").ok(), "[\"x\"]\n");
    assert_eq!(eval("-arange(2)").ok(), "tensor([ 0, -1])\n");
    assert_eq!(eval("3 * 2.").ok(), "6.0\n");
    assert_eq!(eval("arange(2); // hidden").ok(), "");
}

#[test]
fn arguments_reach_the_script_even_if_they_look_like_ours() {
    let folder = Folder::with(&[("args.rhai", "print(`${args} ${cuda::is_emulated()}`)")]);
    for (args, printed) in [
        (&["test", "-1"][..], r#"["test", "-1"] false"#),
        (&["--steps", "5"], r#"["--steps", "5"] false"#),
        (&["--emulate-cuda", "a b"], r#"["a b"] true"#),
        (&["--", "--emulate-cuda"], r#"["--emulate-cuda"] false"#),
    ] {
        assert_eq!(folder.tensh(&[&["args.rhai"], args].concat()).ok().trim_end(), printed);
    }
    assert_eq!(folder.tensh(&["-e", "args", "test", "b"]).ok(), "[\"test\", \"b\"]\n");
}

#[test]
fn an_import_is_relative_to_its_file() {
    let folder = Folder::with(&[
        ("my project/main.rhai", r#"import "lib/a" as a; print(a::twice(ones(1)).item());"#),
        ("my project/lib/a.rhai", r#"import "b" as b; fn twice(t) { t * b::TWO }"#),
        ("my project/lib/b.rhai", "export const TWO = 2;"),
    ]);
    assert_eq!(folder.tensh(&["my project/main.rhai"]).ok(), "2.0\n");
}

#[test]
fn exit_codes_tell_errors_from_bad_usage() {
    let folder = Folder::new();
    eval("ones(2).view(3)").fails(1, "error: shape");
    eval("exit(3)").fails(3, "");
    eval("exit(256)").fails(1, "");
    eval("exit(\"gave up\")").fails(1, "gave up");
    folder.tensh(&["--no-such-option"]).fails(2, "--no-such-option");
    folder.tensh(&["--device", "gpu", "-e", "1"]).fails(2, "cuda:N");
    folder.tensh(&["--threads", "0", "-e", "1"]).fails(2, "--threads");
    folder.tensh(&["tset", "."]).fails(2, "did you mean `tensh test`?");
    folder.tensh(&["--emulate-cuda", "--device", "cuda:2", "-e", "1"]).fails(1, "error: device");
}

#[test]
fn settings_take_effect() {
    let with = |options: &[&str], code| Folder::new().tensh(&[options, &["-e", code]].concat());
    assert_eq!(with(&["--emulate-cuda", "--device", "cuda:1"], "rand(1).device").ok(), "cuda:1\n");
    assert_eq!(with(&["--poison"], "empty(1).item().is_nan()").ok(), "true\n");
    assert_eq!(with(&[], "empty(1).item()").ok(), "0.0\n");
    with(&["--max-memory", "1M"], "zeros(1 << 20)").fails(1, "`--max-memory` sets this limit");
    with(&["--color", "always"], "nothing").fails(1, "\u{1b}[");
    assert!(!with(&[], "nothing").err.contains('\u{1b}'));
}

#[test]
fn a_script_reads_the_same_however_it_was_saved() {
    let folder = Folder::new();
    let plain = "// größe\nprint(`a\nb`);\n\tlet s = \"é√\"; ones(2).view(3);\n";
    let shebang = plain.replacen("//", "#!/usr/bin/env tensh", 1);
    for text in [plain, &format!("\u{feff}{plain}"), &plain.replace('\n', "\r\n"), plain.trim_end(), &shebang]
    {
        folder.write("a b.rhai", text);
        let run = folder.tensh(&["--error-format", "json", "a b.rhai"]);
        let label = json!({
            "file": "a b.rhai", "line": 4, "column": 16, "end_line": 4, "end_column": 31,
            "text": "ones(2).view(3)", "label": "float32[2]", "primary": true,
        });
        assert_eq!((run.out.as_str(), &run.diagnostic()["labels"]), ("a\nb\n", &json!([label])), "{text:?}");
    }
}

#[test]
fn a_file_that_is_not_utf8_is_called_that() {
    let folder = Folder::new();
    folder.write("latin1.rhai", b"1;\n// gr\xf6\xdfe");
    folder.tensh(&["latin1.rhai"]).fails(1, "not UTF-8 text: line 2");
    folder.piped(&["-"], b"\xff\xfe1\0").fails(1, "not UTF-8");
    folder.piped(&[], b"1\n\xff\n").fails(1, "UTF-8");
}

#[test]
fn a_scripts_text_cannot_drive_the_terminal_through_a_diagnostic() {
    let run = eval("throw \"\\x1b[2J\"; // \u{1b}]0;title\u{7}");
    run.fails(1, "\\u{1b}[2J");
    assert!(!run.err.contains(['\u{1b}', '\u{7}']));
}

#[test]
fn the_reference_and_completions_come_from_the_command_line() {
    let folder = Folder::new();
    assert!(folder.tensh(&["reference", "torch.narrow"]).ok().starts_with("narrow(input: tensor, "));
    folder.tensh(&["reference", "transpoze"]).fails(1, "did you mean `transpose`?");
    for shell in ["bash", "zsh", "fish"] {
        assert!(folder.tensh(&["completions", shell]).ok().contains("emulate-cuda"));
    }
}
