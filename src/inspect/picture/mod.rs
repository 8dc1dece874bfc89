//! Storages drawn as cells, with a row for each tensor. One [`Panel`] is drawn as text or as SVG.

mod cells;
mod overview;
mod panel;
mod svg;
mod terminal;
#[cfg(test)]
mod tests;

use std::ops::Range;

use panel::{Cell, Grid, Label, Panel};

use super::holders::Holders;
use super::text::{self, bytes, counted};
use super::{Inspector, Named, reach};
use crate::base::{DType, Result, fail};
use crate::layout::coverage::Runs;
use crate::layout::overlap::{shared_indices, shares_bytes};
use crate::memory::Storage;
use crate::plan::Strided;

/// The most tensors in one picture.
const MAX_TENSORS: usize = 32;
/// The most cells that are drawn one by one.
const MAX_CELLS: u64 = 64;
/// The most pairs of tensors that get a sentence.
const MAX_PAIRS: usize = 6;

/// A tensor in a picture.
struct Member {
    label: Label,
    data: Strided,
    runs: Runs,
}

/// A storage and the tensors to draw on it.
struct Scene {
    storage: Storage,
    members: Vec<Member>,
    /// The members' narrowest dtype, of which a cell holds one.
    dtype: DType,
    nbytes: u64,
    /// The members that share a byte.
    pairs: Vec<(usize, usize)>,
}

impl Scene {
    fn new(storage: Storage, members: Vec<Member>) -> Result<Scene> {
        let dtype = members.iter().map(|member| member.data.dtype).min_by_key(|dtype| dtype.size());
        let mut pairs = Vec::new();
        for (at, first) in members.iter().enumerate() {
            for (other, second) in members.iter().enumerate().skip(at + 1) {
                if shares_bytes(reach::region(&first.data), reach::region(&second.data))? {
                    pairs.push((at, other));
                }
            }
        }
        Ok(Scene {
            nbytes: storage.nbytes() as u64,
            storage,
            members,
            dtype: dtype.unwrap_or(DType::U8),
            pairs,
        })
    }

    fn unit(&self) -> u64 {
        self.dtype.size() as u64
    }

    /// All cells, and the run of them that holds every member.
    fn extents(&self) -> [Range<u64>; 2] {
        let spans = || self.members.iter().map(|member| member.runs.span()).filter(|span| !span.is_empty());
        let start = spans().map(|span| span.start).min().unwrap_or(0) / self.unit();
        let end = spans().map(|span| span.end).max().unwrap_or(0) / self.unit();
        [0..end.max(self.nbytes / self.unit()), start..end]
    }

    fn grids(&self) -> Result<Vec<Grid>> {
        Ok(match self.extents() {
            [all, _] if all.is_empty() => Vec::new(),
            [all, _] if all.end <= MAX_CELLS => vec![self.cells(all)?],
            [all, used] if (1..=MAX_CELLS).contains(&(used.end - used.start)) => {
                vec![self.overview(all.end), self.cells(used)?]
            }
            [all, _] => vec![self.overview(all.end)],
        })
    }

    fn sentence_about(&self, (first, second): (usize, usize)) -> Result<String> {
        let (a, b) = (&self.members[first], &self.members[second]);
        let amount = match reach::shared(&a.runs, &b.runs)?.map(|count| count / self.unit()) {
            Some(1) => "1 cell:".into(),
            Some(count) => format!("{count} cells; for example"),
            None => "cells; for example".into(),
        };
        let (i, j) = shared_indices(reach::region(&a.data), reach::region(&b.data))?.unwrap_or_default();
        let element = |member: &Member, index: &[i64]| match index {
            [] => member.label.name.clone(),
            _ => format!("{}{index:?}", member.label.name),
        };
        let verb = if a.data.dtype.size() == b.data.dtype.size() { "is" } else { "overlaps" };
        Ok(format!(
            "{} and {} share {amount} {} {verb} {}",
            a.label.name,
            b.label.name,
            element(a, &i),
            element(b, &j)
        ))
    }

    fn notes(&self) -> Result<Vec<String>> {
        let mut notes: Vec<String> = self
            .pairs
            .iter()
            .take(MAX_PAIRS)
            .map(|&pair| self.sentence_about(pair))
            .collect::<Result<_>>()?;
        match (self.pairs.len(), &self.members[..]) {
            (0, [a, b]) => notes.push(format!("{} and {} share no cell", a.label.name, b.label.name)),
            (0, [_, _, ..]) => notes.push("no two of them share a cell".into()),
            (count, _) if count > MAX_PAIRS => {
                notes.push(format!("and {}", counted(count - MAX_PAIRS, "more pair")))
            }
            _ => {}
        }
        Ok(notes)
    }
}

/// What a picture is of.
#[derive(Clone, Copy)]
pub enum Subject<'a> {
    /// These tensors, each on its storage.
    Tensors(&'a [Named<'a>]),
    /// A storage, with the tensors that are alive on it.
    Storage(&'a Storage),
}

impl Inspector<'_> {
    /// Which tensor reaches which cell of each storage, and where they collide. A large storage is summarised.
    pub fn show(&self, subject: Subject) -> Result<String> {
        Ok(text::render(&terminal::draw(&self.panels(subject)?), self.color))
    }

    /// The same picture as an SVG document.
    pub fn svg(&self, subject: Subject) -> Result<String> {
        Ok(svg::draw(&self.panels(subject)?))
    }

    fn panels(&self, subject: Subject) -> Result<Vec<Panel>> {
        let storage = match subject {
            Subject::Tensors(tensors) => return self.panels_of(tensors),
            Subject::Storage(storage) => storage,
        };
        storage.check_valid()?;
        let live = Holders::of(storage).tensors;
        let named: Vec<Named> =
            live.iter().take(MAX_TENSORS).map(|tensor| Named::new(&self.name_of(tensor), tensor)).collect();
        let mut panel = self.panel(Scene::new(storage.borrow(), members(&named).collect())?)?;
        let undrawn = live.len() - named.len();
        panel.notes.extend((undrawn > 0).then(|| format!("not drawn: {}", counted(undrawn, "newer tensor"))));
        Ok(vec![panel])
    }

    fn panels_of(&self, tensors: &[Named]) -> Result<Vec<Panel>> {
        if tensors.is_empty() {
            fail!(Argument, "there is no tensor to show"; "pass tensors, an array of them, or a storage");
        } else if tensors.len() > MAX_TENSORS {
            fail!(Limit, "a picture can have {MAX_TENSORS} tensors, not {}", tensors.len(); "show some of them at a time");
        }
        let mut groups: Vec<Vec<Member>> = Vec::new();
        for member in members(tensors) {
            match groups.iter_mut().find(|group| group[0].data.storage == member.data.storage) {
                Some(group) => group.push(member),
                None => groups.push(vec![member]),
            }
        }
        let panel = |group: Vec<Member>| self.panel(Scene::new(group[0].data.storage.borrow(), group)?);
        let mut panels: Vec<Panel> = groups.into_iter().map(panel).collect::<Result<_>>()?;
        panels.extend(tensors.iter().filter(|named| !named.tensor.is_defined()).map(|named| {
            let (grids, legend, notes) = Default::default();
            Panel { title: format!("{} is undefined, and has no storage", named.name), grids, legend, notes }
        }));
        Ok(panels)
    }

    fn panel(&self, scene: Scene) -> Result<Panel> {
        let made = self.call(scene.storage.made_at()).map(|call| format!(", made at {}", call.place));
        let (size, device) = (bytes(scene.nbytes), scene.storage.device());
        let title = format!(
            "storage of {size} on {device}{}; a cell is one {}",
            made.unwrap_or_default(),
            scene.dtype
        );
        let entry = |Member { label, data, .. }: &Member| {
            (label.clone(), format!("{}{:?}, {}", data.dtype, data.sizes(), text::placement(data)))
        };
        Ok(Panel {
            title,
            grids: scene.grids()?,
            legend: scene.members.iter().map(entry).collect(),
            notes: scene.notes()?,
        })
    }
}

/// The tensors that are defined.
fn members<'a>(tensors: &'a [Named]) -> impl Iterator<Item = Member> + 'a {
    tensors.iter().enumerate().filter_map(|(number, named)| {
        let data = named.tensor.snapshot().ok()?;
        Some(Member {
            label: Label { name: named.name.clone(), hue: Some(number) },
            runs: reach::runs(&data),
            data,
        })
    })
}
