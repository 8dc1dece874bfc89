//! `tensh inspect`, `tensh diff` and the GPT-2 example, through the binary.

use std::process::Command;

use serde_json::{Value as Json, json};

use super::*;

/// The exit code and the standard output.
fn tensh(folder: &Folder, arguments: &[&str]) -> (i32, String) {
    let output = Command::new(env!("CARGO_BIN_EXE_tensh"))
        .current_dir(folder.path(""))
        .args(arguments)
        .output()
        .unwrap();
    eprint!("{}", String::from_utf8_lossy(&output.stderr));
    (output.status.code().unwrap(), String::from_utf8(output.stdout).unwrap())
}

#[test]
fn names_from_a_file_stay_text() {
    const NAME: &str = "\u{1b}[2J\u{9b}\u{202e}\"\n";
    let folder = Folder::new();
    let entries = [(NAME, ramp(2).into()), ("copy", ramp(2).into()), ("text", Value::Str(NAME.into()))];
    folder.save("named.pt", &Value::from_iter::<[(_, Value); 3]>(entries));
    folder.save("other.pt", &Value::from_iter([("text", Value::None)]));
    for command in [&["inspect", "named.pt"][..], &["diff", "named.pt", "other.pt"]] {
        let (_, text) = tensh(&folder, command);
        assert!(text.is_ascii() && !text.contains('\u{1b}') && text.contains(&format!("{NAME:?}")), "{text}");
    }
    let summary: Json = tensh(&folder, &["inspect", "--json", "named.pt"]).1.parse().unwrap();
    assert_eq!(summary["duplicates"], json!([{ "tensors": [NAME, "copy"], "wasted_bytes": 8 }]));
}

#[test]
fn wide_characters_keep_the_columns_in_line() {
    let folder = Folder::new();
    folder.save(
        "wide.pt",
        &Value::from_iter([("模型权重", Value::from(ramp(2))), ("abcdefgh", ramp(3).into())]),
    );
    let (_, text) = tensh(&folder, &["inspect", "wide.pt"]);
    assert!(text.contains("\n模型权重  float32") && text.contains("\nabcdefgh  float32"), "{text}");
}

#[test]
fn the_exit_code_of_diff_tells_a_difference_from_trouble() {
    let folder = Folder::new();
    for (name, values) in [("a.npy", [1.0, 2.0]), ("near.npy", [1.0, 2.5]), ("nan.npy", [1.0, f32::NAN])] {
        folder.save(name, &Tensor::from_slice(&values, &[2]).unwrap().into());
    }
    assert_eq!(tensh(&folder, &["diff", "a.npy", "near.npy"]).0, 1);
    assert_eq!(
        tensh(&folder, &["diff", "a.npy", "near.npy", "--atol", "0.5"]),
        (0, "no differences\n".into())
    );
    assert_eq!(tensh(&folder, &["diff", "a.npy", "absent.npy"]), (2, String::new()));
    let found: Json = tensh(&folder, &["diff", "--json", "a.npy", "nan.npy"]).1.parse().unwrap();
    let expected = json!({ "kind": "values", "name": "", "count": 1, "total": 2, "index": [1], "a": 2.0, "b": "nan", "gap": "nan" });
    assert_eq!(found, json!([expected]));
}

/// The weights are too large to keep, so both sides draw them from one seed.
#[test]
fn gpt2_decodes_as_transformers_does() {
    let case: Json = std::fs::read_to_string(fixture("gpt2.json")).unwrap().parse().unwrap();
    let draw = format!(
        "manual_seed(0); let weights = #{{}}; for entry in {} {{ weights[entry[0]] = randn(entry[1]) * entry[2]; }} \
         save(weights, \"model.safetensors\");",
        case["weights"]
    );
    let folder = Folder::new();
    assert_eq!(tensh(&folder, &["-e", &draw]).0, 0);
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/scripts/gpt2.rhai");
    let (code, output) = tensh(&folder, &[script, "model.safetensors", "10", "5", "17", "3"]);
    assert_eq!((code, &output.parse::<Json>().unwrap()), (0, &case["tokens"]));
}
