use super::prelude;
use crate::script::catalog::python::{Quirk, Spelling};
use crate::script::catalog::{Catalog, Entry};

/// A paragraph for each namespace: its name, and then its members.
const TORCH_NAMES: &str = include_str!("../../tests/fixtures/torch-names.txt");

const OPERATORS: &str = "+ - * / % ** @ & | ^ << >> == != < <= > >= []";

fn torch_has(owner: &str, member: &str) -> bool {
    let text = TORCH_NAMES.replace('\r', "");
    text.split("\n\n")
        .map(str::split_whitespace)
        .any(|mut words| words.next() == Some(owner) && words.any(|word| word == member))
}

/// What the general rule would need of PyTorch for an entry, and PyTorch does not have.
fn missing(entry: &Entry) -> Vec<String> {
    let name = entry
        .name
        .strip_suffix('=')
        .filter(|_| super::spell::is_assignment(entry.name))
        .unwrap_or(entry.name);
    if OPERATORS.split(' ').any(|operator| operator == name) {
        return Vec::new();
    }
    let (module, name) = name
        .split_once("::")
        .map_or(("torch".into(), name), |(module, name)| (format!("torch.{module}"), name));
    let mut owners = Vec::new();
    for params in entry.forms.iter().map(|form| &form.signature().params) {
        owners.push(match params.first().map(|first| first.name) {
            Some("input") => "Tensor",
            Some("storage") => "UntypedStorage",
            _ => &module,
        });
        let has_out = params.iter().any(|param| param.name == "out") && !entry.has(Quirk::LacksOut);
        owners.extend(has_out.then_some(&*module));
    }
    owners
        .into_iter()
        .filter(|owner| !torch_has(owner, name))
        .map(|owner| format!("{owner}.{name}"))
        .collect()
}

#[test]
fn every_entry_has_a_spelling_or_says_that_it_has_none() {
    let by_rule = Catalog::get().entries().iter().filter(|entry| entry.spelling() == Spelling::Alike);
    let missing: Vec<String> = by_rule.flat_map(missing).collect();
    assert!(missing.is_empty(), "PyTorch has no {missing:?}: give their entries `python` or `spelled`");
}

#[test]
fn templates_use_slots_that_every_form_has_and_functions_that_exist() {
    for entry in Catalog::get().entries() {
        let Spelling::Template(template) = entry.spelling() else { continue };
        let fewest = entry.forms.iter().map(|form| form.signature().params.len()).min().unwrap();
        for slot in template.split(['{', '}']).skip(1).step_by(2) {
            assert!(slot == "*" || slot.parse::<usize>().unwrap() < fewest, "{template}");
        }
        let function = template.trim_start_matches("not ").split(['(', '.', '{']).next().unwrap();
        assert!(
            ["", "~", "len", "str"].contains(&function)
                || prelude::bound_names().any(|name| name == function),
            "{template}"
        );
    }
}

#[test]
fn a_program_gets_only_the_helpers_and_imports_that_it_uses() {
    let (imports, definitions) = prelude::for_code("expect(t.check, -inf)\n# raises(1)");
    assert_eq!(imports, "from math import inf, isfinite, isnan\nfrom typing import Any\n\n");
    let defined: Vec<&str> =
        definitions.lines().filter_map(|line| line.strip_prefix("def ")?.split('(').next()).collect();
    assert_eq!(defined, ["flat", "expect"]);
}
