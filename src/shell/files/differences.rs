//! What `tensh diff` prints.

use serde_json::{Value as Json, json};

use super::shown;
use crate::base::text::counted;
use crate::base::{DType, Scalar};
use crate::formats::{Difference, Mismatch};

fn kind(difference: &Difference) -> &'static str {
    match difference {
        Difference::Missing(..) => "missing",
        Difference::Added(..) => "added",
        Difference::Renamed(..) => "renamed",
        Difference::Shape(..) => "shape",
        Difference::DType(..) => "dtype",
        Difference::Values(..) => "values",
        Difference::Changed(..) => "changed",
        Difference::TieLost(_) => "lost_tie",
        Difference::TieAdded(_) => "new_tie",
        Difference::NotCompared(..) => "not_compared",
    }
}

pub(super) fn text(differences: &[Difference]) -> String {
    let width = differences.iter().map(|difference| kind(difference).len()).max().unwrap_or(0);
    let lines = differences
        .iter()
        .map(|difference| format!("{:width$}  {}\n", kind(difference), details(difference)));
    let total = match differences.len() {
        0 => "no differences".to_owned(),
        count => counted(count, "difference"),
    };
    lines.chain([total + "\n"]).collect()
}

fn details(difference: &Difference) -> String {
    let (name, what) = match difference {
        Difference::Missing(name, text)
        | Difference::Added(name, text)
        | Difference::NotCompared(name, text) => (name, text.clone()),
        Difference::Shape(name, [a, b]) => (name, format!("{:?} -> {:?}", &a[..], &b[..])),
        Difference::DType(name, [a, b]) => (name, format!("{a} -> {b}")),
        Difference::Changed(name, [a, b]) => (name, format!("{a} -> {b}")),
        Difference::Values(name, Mismatch { count, total, index, values: [a, b], gap }) => {
            let (a, b, total) = (number(*a), number(*b), counted(total, "element"));
            let by = if gap.is_finite() { format!(", by {gap:.3e}") } else { String::new() };
            (name, format!("{count} of {total}; most at {index:?}{by}: {a} -> {b}"))
        }
        Difference::Renamed(a, b) => return format!("{} -> {}", shown(a), shown(b)),
        Difference::TieLost(groups) | Difference::TieAdded(groups) => {
            let group = |names: &Vec<String>| Vec::from_iter(names.iter().map(|name| shown(name))).join(", ");
            return Vec::from_iter(groups.iter().map(group)).join(" | ");
        }
    };
    format!("{}: {what}", shown(name))
}

/// Without the digits that widening a `float32` adds.
fn number(value: Scalar) -> String {
    match value {
        Scalar::Float(x) if value.cast(DType::F32) == value => format!("{:?}", x as f32),
        _ => value.to_string(),
    }
}

pub(super) fn json(differences: &[Difference]) -> Json {
    let object = |difference| {
        let mut object = fields(difference);
        object["kind"] = kind(difference).into();
        object
    };
    differences.iter().map(object).collect()
}

fn fields(difference: &Difference) -> Json {
    match difference {
        Difference::Missing(name, a) => json!({ "name": name, "a": a }),
        Difference::Added(name, b) => json!({ "name": name, "b": b }),
        Difference::Renamed(a, b) => json!({ "name": a, "new_name": b }),
        Difference::Shape(name, [a, b]) => json!({ "name": name, "a": &a[..], "b": &b[..] }),
        Difference::DType(name, [a, b]) => json!({ "name": name, "a": a.name(), "b": b.name() }),
        Difference::Changed(name, [a, b]) => json!({ "name": name, "a": a, "b": b }),
        Difference::Values(name, Mismatch { count, total, index, values: [a, b], gap }) => json!({
            "name": name,
            "count": count,
            "total": total,
            "index": index,
            "a": json_number(*a),
            "b": json_number(*b),
            "gap": json_number(Scalar::Float(*gap)),
        }),
        Difference::TieLost(groups) | Difference::TieAdded(groups) => json!({ "groups": groups }),
        Difference::NotCompared(name, reason) => json!({ "name": name, "reason": reason }),
    }
}

/// JSON has no NaN or infinity, so those are strings.
fn json_number(value: Scalar) -> Json {
    match value {
        Scalar::Bool(x) => x.into(),
        Scalar::Int(x) => x.into(),
        Scalar::Float(x) if x.is_finite() => x.into(),
        Scalar::Float(_) => value.to_string().into(),
    }
}
