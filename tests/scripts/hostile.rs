//! Calls every form of every catalogue entry with seeded hostile arguments, on the CPU and on emulated CUDA.
//! No call may crash or hang, and one that fails must leave every tensor as it was.
//!
//! `TENSH_CASES=10` makes ten times as many calls, and `TENSH_SEED=2` other ones.

use std::fmt::Write;
use std::fs;

use libtest_mimic::{Failed, Trial};

use crate::{ROOT, run, tensh};

const CALLS_PER_FORM: u64 = 6;

/// They end or restructure the test that calls them.
const UNTESTABLE: [&str; 2] = ["test", "skip"];

const PRELUDE: &str = include_str!("hostile.rhai");

/// Expressions for one type: those that a call is likely to accept, and the rest.
struct Pool(&'static [&'static str], &'static [&'static str]);

const INT: Pool = Pool(
    &["0", "0", "1", "1", "-1", "2", "3"],
    &["MIN", "MAX", "MIN + 1", "MAX - 1", "-3", "63", "64", "65", "1 << 31", "1 << 32", "1 << 40", "1 << 62"],
);
const FLOAT: Pool =
    Pool(&["0.5", "2.0", "-1.5"], &["nan", "inf", "-inf", "-0.0", "1e300", "-1e300", "1e-320", "9.3e18"]);
const BOOL: Pool = Pool(&["true", "false"], &["true"]);
#[rustfmt::skip]
const INTS: Pool = Pool(
    &["[]", "[0]", "[1]", "[3]", "[6]", "[-1]", "[2, 3]", "[3, 1]", "[1, 0]", "[0, 1]", "[1, 1]", "[3, 3]"],
    &[
        "[MIN]", "[MAX]", "[MAX, MAX]", "[MIN, MIN]", "[MIN, MAX]", "[-1, -1]", "[0, 0]", "[0, MAX]", "[MAX, 0]", "[1, MAX]",
        "[1 << 62, 0, 1 << 62]", "[1 << 40]", "[1 << 32, 1 << 32]", "[1 << 61, 1]", "repeated(1, 64)", "repeated(1, 65)",
        "repeated(0, 64)", "repeated(2, 64)", "[1, [2]]", "[1.5]",
    ],
);
#[rustfmt::skip]
const TENSOR: Pool = Pool(
    &[
        "matrix()", "matrix()", "matrix().T", "matrix().long()", "matrix().half()", "matrix() > 2", "arange(3.0)", "eye(3)",
        "tensor([1, 0, 1])", "tensor([1, 0])", "tensor([[0, 1, 1]])", "tensor(2.0)", "tensor(1)", "leaf()", "leaf() * 2",
    ],
    &[
        "undefined_tensor()", "freed(0)", "freed(8)", "freed(0).view(int32)", "empty(0)", "empty(0).long()", "zeros(2, 0)", "zeros(0, 3)",
        "zeros(0, 1 << 62)", "zeros(1 << 62, 0)", "zeros(0, 1 << 31, 1 << 31).long()", "ones(repeated(1, 64))", "ones(repeated(1, 63))",
        "zeros(repeated(1, 64)).long()", "ones(repeated(1, 64)).bool()", "ones(repeated(1, 64)).requires_grad_()",
        "tensor([MIN, MAX, -1])", "tensor(MIN)", "tensor(MAX)", "tensor([-1, 7])", "tensor([nan, inf, -inf])", "tensor(nan)",
        "ones(1).expand(2, 3)", "arange(4.0).unfold(0, 3, 1)", "ones(3).as_strided([1, 3], [MAX, 1])",
        "ones(3).as_strided([0, 3], [MAX, MAX], MAX)", "ones(3).as_strided([1, 1], [MAX, MAX])", "matrix().to(int8)",
        "matrix().to(uint8).view(bool)", "matrix().to(uint16)", "matrix().to(float8_e4m3fn)", "matrix().cpu()", "matrix().cuda(1)",
        "frombuffer(blob(12, 255), #{ dtype: float32 })", "leaf().unbind()[0]", "view_without_grad()", "leaf().exp()[0]",
        "zeros(0, 3).requires_grad_()", "tensor(0.0).requires_grad_()",
    ],
);
/// Ways for a later argument to alias the first.
const ALIASES: [&str; 6] = ["a0", "a0", "a0.data", "a0.detach()", "a0.T", "a0.reshape(-1)[1..]"];
const STORAGE: Pool = Pool(
    &["storage(8)", "matrix().storage()", "storage(0)"],
    &[
        "null_storage()",
        "storage(5, #{ resizable: false })",
        "storage(24, #{ device: \"cuda:1\" })",
        "storage(8).pin_memory()",
    ],
);
#[rustfmt::skip]
const STRING: Pool = Pool(
    &["\"none\"", "\"mean\"", "\"trunc\"", "\"floor\"", "\"tanh\"", "\"constant\"", "\"multiply\"", "\"cpu\"", "\"shape\"", "\"f.pt\"", "\"f.npy\""],
    &["\"\"", "\"é\\x00\"", "\"f.safetensors\"", "\"f.npz\"", "\".\""],
);
#[rustfmt::skip]
const SUBSCRIPT: Pool = Pool(
    &["0", "1..", "\":, 1\"", "[0, 0]", "ix(0, ())", "\"...\"", "true", "ix([0], [1])"],
    &[
        "MIN..MAX", "MIN..=MAX", "slice(MAX, MIN, MAX)", "slice((), (), MIN)", "\"::0\"", "\"..., ...\"", "\"9223372036854775808\"",
        "\"-9223372036854775808:\"", "\"[[0], 1]\"", "[[0], 1]", "[]", "[[]]", "[MIN]", "[true]", "false", "ix((), (), (), false)",
        "ix(zeros(repeated(1, 64)).long(), ())", "ix(zeros(1 << 40, 0).long(), zeros(0).long())", "ix(undefined_tensor())",
    ],
);
const DTYPE: Pool = Pool(
    &["float32", "float64", "int64"],
    &["bool", "uint8", "int8", "float16", "bfloat16", "uint64", "float8_e5m2"],
);
const DEVICE: Pool =
    Pool(&["\"cpu\"", "\"cuda\"", "1"], &["\"cuda:2\"", "\"cuda:-1\"", "\"cuda:99999999999\"", "MIN", "256"]);
const FORMAT: Pool = Pool(&["contiguous_format", "preserve_format"], &["channels_last", "channels_last_3d"]);
const POINTER: Pool =
    Pool(&["allocator(\"cpu\").allocate(8)"], &["null_data_ptr()", "allocator(\"cuda:0\").allocate(3)"]);
const ALLOCATOR: Pool = Pool(&["allocator(\"cpu\")"], &["allocator(\"pinned\")", "allocator(\"cuda:1\")"]);
const CLOSURE: Pool = Pool(&["|| 1"], &["|x| x", "|| { throw 1 }", "|| ones(2).view(3)", "Fn(\"missing\")"]);
const BLOB: Pool = Pool(&["blob(8, 1)"], &["blob()", "blob(7, 255)"]);
const NESTED: Pool = Pool(
    &["[[1, 2], [3, 4]]", "[1.5]"],
    &["[[1], [2, 3]]", "[[], [[]]]", "[1, \"a\"]", "nested(64)", "nested(65)", "[()]"],
);
const MAP: Pool = Pool(
    &["#{}", "#{ shape: [2, 3] }"],
    &["#{ stride: [(), MIN], offset: nan }", "#{ w: freed(0) }", "#{ \"\": #{} }"],
);

const TYPES: [&str; 14] = [
    "tensor",
    "tensors",
    "int",
    "float",
    "bool",
    "ints",
    "string",
    "dtype",
    "storage",
    "pointer",
    "closure",
    "array",
    "map",
    "subscript",
];

struct Draw(u64);

impl Draw {
    /// SplitMix64.
    fn below(&mut self, limit: usize) -> usize {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ self.0 >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        (mixed ^ mixed >> 31) as usize % limit
    }

    fn pick<'a>(&mut self, choices: &[&'a str]) -> &'a str {
        choices[self.below(choices.len())]
    }

    /// Most values are tame, so that the hostile ones get past the checks of the others.
    fn value(&mut self, types: &str, may_alias: bool) -> String {
        let alternatives: Vec<_> = types.trim_end_matches(['.', '?']).split('|').collect();
        let choices: &[&str] = match self.pick(&alternatives) {
            _ if self.below(40) == 0 => &TYPES,
            _ if types.contains('?') && self.below(8) == 0 => return "()".into(),
            "any" => &TYPES,
            "operand" => &["tensor", "tensor", "int", "float"],
            "number" | "float" => &["int", "float"],
            "ints" => &["int", "ints"],
            single => &[single],
        };
        let pool = match self.pick(choices) {
            "tensor" if may_alias && self.below(5) == 0 => {
                return format!("attempt(|| {})", self.pick(&ALIASES));
            }
            "tensors" => {
                let items: Vec<_> = (0..self.below(4)).map(|_| self.value("tensor", may_alias)).collect();
                return format!("[{}]", items.join(", "));
            }
            "tensor" => TENSOR,
            "int" => INT,
            "float" => FLOAT,
            "bool" => BOOL,
            "ints" | "int_array" => INTS,
            "string" => STRING,
            "subscript" => SUBSCRIPT,
            "dtype" => DTYPE,
            "device" => DEVICE,
            "memory_format" => FORMAT,
            "storage" => STORAGE,
            "pointer" => POINTER,
            "allocator" => ALLOCATOR,
            "closure" => CLOSURE,
            "blob" => BLOB,
            "array" => NESTED,
            "map" => MAP,
            unknown => panic!("there are no hostile values of the type `{unknown}`"),
        };
        let is_hostile = self.below(5) < 2;
        self.pick(if is_hostile { pool.1 } else { pool.0 }).into()
    }

    /// A test of one call of `name` with these parameters.
    fn call(&mut self, name: &str, parameters: &str) -> String {
        let (mut values, mut positional, mut keywords) = (Vec::new(), Vec::new(), Vec::new());
        let mut by_name = false;
        for parameter in parameters.split(", ").filter(|parameter| !parameter.is_empty()) {
            let is_optional = parameter.contains(" = ");
            match parameter.split(" = ").next().and_then(|declaration| declaration.split_once(": ")) {
                Some((keyword, types)) if !is_optional || self.below(if by_name { 4 } else { 2 }) == 0 => {
                    let types = if name.starts_with('[') && types == "any" {
                        "subscript|subscript|tensor"
                    } else {
                        types
                    };
                    let variable = format!("a{}", values.len());
                    values.push(format!("let {variable} = {};", self.value(types, !values.is_empty())));
                    if by_name {
                        keywords.push(format!("\"{keyword}\": {variable}"))
                    } else {
                        positional.push(variable)
                    }
                }
                _ => by_name = true,
            }
        }
        let all: Vec<_> = (0..values.len()).map(|at| format!("a{at}")).collect();
        positional.extend((!keywords.is_empty()).then(|| format!("#{{ {} }}", keywords.join(", "))));
        let call = match (name, &positional[..]) {
            ("[]", _) => "a0[a1]".into(),
            ("[]=", _) => "a0[a1] = a2".into(),
            _ if name.ends_with(|last: char| last.is_alphanumeric() || last == '_') => {
                format!("{name}({})", positional.join(", "))
            }
            _ if name.starts_with(char::is_alphabetic) => format!("a0.{name} a1"),
            (_, [_]) => format!("{name}a0"),
            _ => format!("a0 {name} a1"),
        };
        let values = values.join(" ");
        format!(
            "test({:?}, || {{ {values} survive([{}], || {{ {call} }}); }});\n",
            format!("{values} {call}"),
            all.join(", ")
        )
    }
}

/// The name and the parameters of each form in the reference's tables.
fn forms(reference: &str) -> impl Iterator<Item = (String, String)> {
    let cells = reference.lines().filter_map(|line| line.strip_prefix("| `")?.split("` | ").next());
    cells.flat_map(|cell| cell.split("`<br>`")).map(|usage| {
        let usage = usage.replace("\\|", "|");
        let (name, parameters) =
            usage.strip_suffix(')').and_then(|open| open.split_once('(')).expect("a signature");
        (name.trim().into(), parameters.into())
    })
}

fn setting(name: &str) -> u64 {
    std::env::var(name).map_or(1, |text| text.parse().expect("a number"))
}

fn attack(device: &str) -> Result<(), Failed> {
    let folder = tempfile::tempdir()?;
    let forms: Vec<_> = forms(&run(tensh(ROOT).arg("reference"), "").success()?).collect();
    assert!(forms.len() > 400, "only {} forms were found in the reference", forms.len());
    let mut draw = Draw(setting("TENSH_SEED") << 32 | device.len() as u64);
    for round in 0..CALLS_PER_FORM * setting("TENSH_CASES") {
        let mut script = PRELUDE.to_string();
        for (name, parameters) in forms.iter().filter(|(name, _)| !UNTESTABLE.contains(&name.as_str())) {
            write!(script, "{}", draw.call(name, parameters))?;
        }
        fs::write(folder.path().join(format!("{round}.rhai")), script)?;
    }
    let options = ["test", ".", "--emulate-cuda", "--max-memory=256M", "--device", device];
    run(tensh(folder.path()).args(options), "").success().map(drop)
}

pub fn trials() -> impl Iterator<Item = Trial> {
    [("cpu", ""), ("cuda", " (CUDA emulated)")].into_iter().map(|(device, note)| {
        Trial::test(format!("hostile arguments on {device}{note}"), move || attack(device))
    })
}
