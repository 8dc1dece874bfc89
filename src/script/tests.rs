//! What an embedder relies on. The language itself is tested in `scripts/tests`.

use rhai::{Dynamic, Engine, Scope};

use super::catalog::Catalog;
use super::{Ending, Host, Report, ScriptTensor, Session, Source, with_stack};

fn run(session: &mut Session, code: &str) -> Result<Dynamic, Report> {
    match session.run(&session.compile(Source::new("test", code))?)? {
        Ending::Value(value) => Ok(value),
        other => panic!("{other:?}"),
    }
}

#[test]
fn every_entry_has_a_doc_an_example_that_uses_it_and_valid_signatures() {
    for entry in Catalog::get().entries() {
        assert!(!entry.doc.is_empty() && !entry.forms.is_empty(), "{}", entry.name);
        assert!(!entry.is_function() || entry.example.0.contains(entry.name), "{}", entry.name);
        // A call notes each supplied argument in one bit.
        assert!(entry.forms.iter().all(|form| form.signature().params.len() <= 32), "{}", entry.name);
    }
}

#[test]
fn files_are_off_limits_until_the_host_grants_them() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("module.rhai"), "export const ONE = 1;").unwrap();
    let uses = [
        r#"save(ones(1), `${folder}/one.npy`)"#,
        r#"load(`${folder}/one.npy`)"#,
        r#"show(ones(1), #{ svg: `${folder}/one.svg` })"#,
        r#"import `${folder}/module` as lib"#,
    ];
    let outcomes = |host: Host| {
        let mut session = Session::new(&host);
        session.set("folder", folder.path().display().to_string().into());
        uses.map(|code| run(&mut session, code).err().map(|report| report.code()))
    };
    assert_eq!(outcomes(Host::new()), [Some("file"); 4]);
    assert_eq!(folder.path().read_dir().unwrap().count(), 1);
    assert_eq!(outcomes(Host::new().with_file_access()), [None; 4]);
}

#[test]
fn rhais_own_entry_points_keep_the_same_rules() {
    let mut engine = Engine::new();
    Host::new().install(&mut engine);
    let t: ScriptTensor = engine.eval("let t = ones(2, 2); let u = t; u = u + 1; t[0].sum(); t").unwrap();
    assert_eq!((t.version(), t.to_vec::<f32>().unwrap()), (0, vec![1.0; 4]));
    assert!(engine.eval::<bool>("1e-20 > 0.0").unwrap());
    assert!(engine.compile("-ones(1) ** 2").is_err() && engine.compile("1 / 2").is_err());
}

#[test]
fn the_language_is_the_same_in_an_embedders_engine() {
    let outcome = with_stack(0, || {
        let (host, mut engine) = (Host::new(), Engine::new());
        host.install(&mut engine);
        let script = Source::new("language.rhai", include_str!("../../scripts/tests/language.rhai"));
        host.run(&engine, &mut Scope::new(), script).err().map(|report| report.render(Default::default()))
    });
    assert_eq!(outcome.unwrap(), None);
}

#[test]
fn a_function_called_from_rust_reports_its_own_line() {
    let (host, mut engine) = (Host::new(), Engine::new());
    host.install(&mut engine);
    let script =
        host.compile(&engine, Source::new("plugin", "fn rows(n) {\n    ones(6).view(n, -1)\n}")).unwrap();
    let error = engine.call_fn::<Dynamic>(&mut Scope::new(), &script.ast, "rows", (4_i64,)).unwrap_err();
    let report = host.report(&error, &script.source);
    assert_eq!((report.code(), report.places()[0].location.text()), ("shape", "ones(6).view(n, -1)"));
}

#[test]
fn recursion_on_a_small_stack_is_an_error() {
    let deep_body = format!("fn f(n) {{ {}f(n){} }} f(0)", "[".repeat(100), "]".repeat(100));
    for code in [
        &deep_body,
        "let f; f = || call(f); call(f)",
        "let s = `eval(s)`; eval(s)",
        "fn f(x) { [x].map(f) } f(0)",
    ] {
        let outcome =
            with_stack(0, || run(&mut Session::new(&Host::new()), code).err().map(|report| report.code()));
        assert_eq!(outcome.unwrap(), Some("limit"), "{code}");
    }
}

#[test]
fn a_session_frees_a_shadowed_variable_and_survives_an_error() {
    let mut session = Session::new(&Host::new());
    for code in ["let t = ones(2); let s = t.storage(); fn one() { 1 }", "let t = 5; t.no_such(); let u = 1;"]
    {
        _ = run(&mut session, code);
    }
    assert_eq!(run(&mut session, "[t, s.use_count(), one()]").unwrap().to_string(), "[5, 0, 1]");
}

/// Seeded runs of the words that diagnostics treat specially, most of them far from valid.
pub(crate) fn garbled_scripts(count: u64) -> impl Iterator<Item = String> {
    const WORDS: &str = "t t t ( ( ) ) [ [ ] ] { } #{ , , . . : :: ; = = .. ... ~ ! - ** // / @ @= < | || & 1 2 .5 1. 'a' 'ab' \" \"x\" \
        ` ${ f é “ \n \t # #! /* */ let fn if else for in import as try catch def not and is None True torch cuda sum add_ map shape dim ?. ?[";
    let words: Vec<&str> = WORDS.split(' ').collect();
    let random =
        |seed: u64, step: u64| xxhash_rust::xxh3::xxh3_64_with_seed(&step.to_le_bytes(), seed) as usize;
    (0..count).map(move |seed| {
        let word = |step: usize| {
            [
                words[random(seed, step as u64) % words.len()],
                if random(!seed, step as u64) % 2 == 0 { " " } else { "" },
            ]
        };
        let start = ["", "t[", "t.sum(", "let "][seed as usize % 4];
        [start]
            .into_iter()
            .chain((1..2 + random(seed, 0) % 9).flat_map(word))
            .chain(["", "]", ")"].get(seed as usize % 3).copied())
            .collect()
    })
}

#[test]
fn any_text_gets_a_diagnostic_that_can_be_drawn() {
    let mut session = Session::new(&Host::new());
    for code in garbled_scripts(10_000) {
        session.set("t", Dynamic::from(ScriptTensor::from(crate::Tensor::ones(&[2, 2], ()).unwrap())));
        let reports = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| {
            let reports = match session.compile(Source::new("garbled", &code)) {
                Ok(script) => super::diagnostic::warnings(&script.source)
                    .into_iter()
                    .chain(session.run(&script).err())
                    .collect(),
                Err(report) => vec![report],
            };
            reports
                .into_iter()
                .map(|report| (report.render(super::Style::default()), report.to_json(), report))
                .collect::<Vec<_>>()
        }));
        for (picture, _, report) in reports.unwrap_or_else(|_| panic!("{code:?}")) {
            assert!(report.hint().is_some() && picture.contains("╭─[garbled:"), "{code:?}\n{picture}");
        }
    }
}

#[cfg(feature = "sync")]
#[test]
fn one_engine_serves_several_threads() {
    let (host, mut engine) = (Host::new(), Engine::new());
    host.install(&mut engine);
    let total = crate::Tensor::zeros(&[2], ()).unwrap();
    std::thread::scope(|threads| {
        for _ in 0..4 {
            threads.spawn(|| {
                let mut scope = Scope::new();
                scope.push("total", ScriptTensor::from(total.clone()));
                let script = Source::new("add", "for i in 0..100 { total += 1; total[0].item(); }");
                assert!(host.run(&engine, &mut scope, script).is_ok());
            });
        }
    });
    assert_eq!(total.to_vec::<f32>().unwrap(), [400.0, 400.0]);
}
