//! The live storages, largest first.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::Inspector;
use super::holders::{Holders, is_wasteful};
use super::text::{self, Ink, Line, bytes, counted, percent, table};
use crate::base::{Device, Result, Site, interrupt};
use crate::memory::Storage;
use crate::tensor::Tensor;

/// The most tensors that a row names.
const MAX_NAMES: usize = 3;

/// A device, and whether the memory is pinned.
type Place = (Device, bool);

/// Storages that one call made in one place, and that are held alike.
#[derive(Default)]
struct Group {
    count: u64,
    nbytes: u64,
    /// For those that only small views hold: the bytes that the views reach.
    reached: u64,
    tensor_count: u64,
    /// The oldest few.
    tensors: Vec<Tensor>,
    is_saved: bool,
}

impl Inspector<'_> {
    /// The sizes of `storages` by device and by the call that made them, in at most `limit` rows, and which
    /// of them only small views keep alive. [`Storage::live`] gives all that scripts have made.
    pub fn memory(&self, storages: Vec<Storage>, limit: usize) -> Result<String> {
        let mut groups = BTreeMap::<(Site, Place, bool), Group>::new();
        let mut totals = BTreeMap::<Place, (u64, u64)>::new();
        for storage in storages {
            interrupt::check()?;
            let (holders, nbytes) = (Holders::of(&storage), storage.nbytes() as u64);
            let place = (storage.device(), storage.is_pinned());
            let reached = if holders.has_others { None } else { holders.reached()? };
            let reached = reached.filter(|&reached| is_wasteful(reached, nbytes));
            let group = groups.entry((storage.made_at(), place, reached.is_some())).or_default();
            group.count += 1;
            group.nbytes += nbytes;
            group.reached += reached.unwrap_or(0);
            group.tensor_count += storage.tensor_count().saturating_sub(holders.bases.len()) as u64;
            group.tensors.extend(holders.tensors.into_iter().take(MAX_NAMES - group.tensors.len()));
            group.is_saved |= holders.is_saved;
            let total = totals.entry(place).or_default();
            *total = (total.0 + 1, total.1 + nbytes);
        }
        let total = |(&place, &(count, nbytes)): (&Place, &(u64, u64))| {
            let sum = format!(": {} in {}", bytes(nbytes), counted(count, "storage"));
            vec![Ink::Strong.on(name(place)), sum.into()]
        };
        let mut lines: Vec<Line> = totals.iter().map(total).collect();
        if lines.is_empty() {
            return Ok("no storage is alive".into());
        }

        let mut groups = Vec::from_iter(groups);
        groups.sort_by_key(|(_, group)| Reverse(group.nbytes));
        let rest = groups.split_off(limit.min(groups.len()));
        let headings = ["", "size", "count", "device", "made at", "by", "held by"];
        let mut rows = vec![headings.map(|heading| Ink::Faint.on(heading)).into()];
        for ((site, place, is_wasted), group) in &groups {
            let call = self.call(*site).unwrap_or_default();
            let holders = self.holders(group);
            rows.push(vec![
                "".into(),
                bytes(group.nbytes).into(),
                group.count.to_string().into(),
                name(*place).into(),
                call.place.into(),
                Ink::Code.on(call.code),
                match is_wasted {
                    true => Ink::Warning.on(format!(
                        "only {holders}, using {} ({})",
                        bytes(group.reached),
                        percent(group.reached, group.nbytes)
                    )),
                    false => holders.into(),
                },
            ]);
        }
        if !rest.is_empty() {
            let sum = |field: fn(&Group) -> u64| rest.iter().map(|(_, group)| field(group)).sum::<u64>();
            let (nbytes, count) = (sum(|group| group.nbytes), sum(|group| group.count));
            let others = format!("from {}", counted(rest.len(), "other call"));
            rows.push(vec!["".into(), bytes(nbytes).into(), count.to_string().into(), Ink::Faint.on(others)]);
        }
        lines.extend(table(rows, &[1, 2]).into_iter().map(|row| [vec!["  ".into()], row].concat()));
        let wasted = groups.iter().chain(&rest).filter(|((.., is_wasted), _)| *is_wasted);
        if let freed @ 1.. = wasted.map(|(_, group)| group.nbytes - group.reached).sum::<u64>() {
            let advice = "a `clone()` in place of each would free that";
            lines.push(vec![
                Ink::Warning
                    .on(format!("small views keep {} alive that they do not use; {advice}", bytes(freed))),
            ]);
        }
        Ok(text::render(&lines, self.color))
    }

    fn holders(&self, group: &Group) -> String {
        let variables = group.tensors.iter().filter_map(|tensor| self.call(tensor.made_at())?.variable);
        let mut names: Vec<String> = variables.filter(|_| group.count == 1).collect();
        names.dedup();
        match group.tensor_count.saturating_sub(names.len() as u64) {
            0 => {}
            count => names.push(counted(count, if names.is_empty() { "tensor" } else { "other" })),
        }
        if group.is_saved {
            names.push("the graph".into());
        } else if names.is_empty() {
            names.push("a storage handle".into());
        }
        names.join(", ")
    }
}

fn name((device, is_pinned): Place) -> String {
    if is_pinned { "pinned".into() } else { device.to_string() }
}
