//! What `tensh inspect` prints.

use std::fmt::Write;

use serde_json::{Value as Json, json};
use unicode_width::UnicodeWidthStr;

use super::shown;
use crate::base::text::{bytes, counted};
use crate::formats::{Duplicates, StorageSummary, Summary, TensorSummary};

/// Longer cells push their own row aside, and not the whole table.
const WIDEST_COLUMN: usize = 72;

pub(super) fn text(path: &str, summary: &Summary) -> String {
    let elements = summary.tensors.iter().map(|tensor| tensor.sizes.iter().product::<i64>() as usize);
    let mut out = format!(
        "{}: {}, {}, {}, {}\n",
        shown(path),
        summary.format.name(),
        bytes(summary.file_bytes),
        counted(summary.tensors.len(), "tensor"),
        counted(elements.fold(0, usize::saturating_add), "element"),
    );
    if !summary.tensors.is_empty() {
        write_table(&mut out, &summary.tensors);
    }
    let pairs = |pairs: &[(String, String)], show: fn(&str) -> String| {
        pairs.iter().map(|(name, text)| format!("{}: {}", shown(name), show(text))).collect()
    };
    let sections: [(&str, Vec<String>); 7] = [
        ("Shared storages", summary.storages.iter().flat_map(|storage| sharing(summary, storage)).collect()),
        ("Duplicate contents", summary.duplicates.iter().flat_map(|group| copies(summary, group)).collect()),
        (
            "Stored bytes that no tensor reaches",
            summary.storages.iter().filter_map(|storage| waste(summary, storage)).collect(),
        ),
        ("Other values", pairs(&summary.values, str::to_owned)),
        ("Metadata", pairs(&summary.metadata, shown)),
        ("Cannot be loaded", pairs(&summary.refused, str::to_owned)),
        (
            "Python names that its pickle imports",
            summary.foreign_names.iter().map(|name| shown(name)).collect(),
        ),
    ];
    for (title, lines) in sections.iter().filter(|(_, lines)| !lines.is_empty()) {
        let _ = writeln!(out, "\n{title}\n  {}", lines.join("\n  "));
    }
    out
}

fn write_table(out: &mut String, tensors: &[TensorSummary]) {
    let row = |tensor: &TensorSummary| {
        let [nan, infinite] = match tensor.non_finite {
            Some(counts) => [counts.nan, counts.infinite].map(|count| count.to_string()),
            None => ["?".into(), "?".into()],
        };
        let shape = format!("{:?}", &tensor.sizes[..]);
        [shown(&tensor.name), tensor.dtype.clone(), shape, bytes(tensor.nbytes), nan, infinite]
    };
    let heading = ["name", "dtype", "shape", "size", "NaN", "inf"].map(String::from);
    let rows: Vec<[String; 6]> = [heading].into_iter().chain(tensors.iter().map(row)).collect();
    let widths: [usize; 6] = std::array::from_fn(|column| {
        let widths = rows.iter().map(|row| row[column].width());
        widths.filter(|&width| width <= WIDEST_COLUMN).max().unwrap_or(0)
    });
    for row in &rows {
        for (column, (cell, width)) in row.iter().zip(widths).enumerate() {
            let padding = " ".repeat(width.saturating_sub(cell.width()));
            let _ = match column {
                0 => write!(out, "\n{cell}{padding}"),
                1 | 2 => write!(out, "  {cell}{padding}"),
                _ => write!(out, "  {padding}{cell}"),
            };
        }
    }
    out.push('\n');
}

fn sharing(summary: &Summary, storage: &StorageSummary) -> Vec<String> {
    if storage.tensors.len() < 2 {
        return Vec::new();
    }
    let views =
        storage.tensors.iter().map(|&index| &summary.tensors[index]).map(|tensor| match &tensor.placement {
            Some((strides, offset)) => {
                format!("  {}: offset {offset}, strides {:?}", shown(&tensor.name), &strides[..])
            }
            None => format!("  {}", shown(&tensor.name)),
        });
    let title = format!("{} tensors on {}", storage.tensors.len(), bytes(storage.nbytes));
    [title].into_iter().chain(views).collect()
}

fn copies(summary: &Summary, group: &Duplicates) -> Vec<String> {
    let TensorSummary { dtype, sizes, nbytes, .. } = &summary.tensors[group.tensors[0]];
    let (count, each, wasted) = (group.tensors.len(), bytes(*nbytes), bytes(group.wasted));
    let title =
        format!("{count} identical tensors of {each}, {dtype} {:?}; sharing would save {wasted}", &sizes[..]);
    [title]
        .into_iter()
        .chain(names(summary, &group.tensors).map(|name| format!("  {}", shown(name))))
        .collect()
}

fn waste(summary: &Summary, storage: &StorageSummary) -> Option<String> {
    let unreached = storage.unreached.filter(|&unreached| unreached > 0)?;
    let viewers: Vec<String> = names(summary, &storage.tensors).map(shown).collect();
    Some(match viewers.is_empty() {
        true => format!("a whole storage of {}", bytes(unreached)),
        false => format!(
            "{} beside the {} of {}",
            bytes(unreached),
            bytes(storage.nbytes - unreached),
            viewers.join(", ")
        ),
    })
}

fn names<'a>(summary: &'a Summary, tensors: &'a [usize]) -> impl Iterator<Item = &'a str> {
    tensors.iter().map(|&index| summary.tensors[index].name.as_str())
}

pub(super) fn json(path: &str, summary: &Summary) -> Json {
    let tensor = |tensor: &TensorSummary| {
        json!({
            "name": tensor.name,
            "dtype": tensor.dtype,
            "shape": &tensor.sizes[..],
            "strides": tensor.placement.as_ref().map(|(strides, _)| &strides[..]),
            "offset": tensor.placement.as_ref().map(|(_, offset)| offset),
            "bytes": tensor.nbytes,
            "storage": tensor.storage,
            "nan": tensor.non_finite.map(|counts| counts.nan),
            "inf": tensor.non_finite.map(|counts| counts.infinite),
        })
    };
    let names = |tensors| Json::from_iter(names(summary, tensors));
    let object = |pairs: &[(String, String)]| Json::from_iter(pairs.iter().cloned());
    json!({
        "file": path,
        "format": summary.format.name(),
        "bytes": summary.file_bytes,
        "tensors": Json::from_iter(summary.tensors.iter().map(tensor)),
        "storages": Json::from_iter(summary.storages.iter().map(|storage| {
            json!({ "bytes": storage.nbytes, "tensors": names(&storage.tensors), "unreached_bytes": storage.unreached })
        })),
        "duplicates": Json::from_iter(summary.duplicates.iter().map(|group| {
            json!({ "tensors": names(&group.tensors), "wasted_bytes": group.wasted })
        })),
        "values": object(&summary.values),
        "metadata": object(&summary.metadata),
        "refused": object(&summary.refused),
        "python_names": summary.foreign_names,
    })
}
