//! Cuts a nest of loops into rectangles that fit the cache.

use std::ops::Range;

use super::plane::Plane;
use super::walk::{Axis, Nest, divide};
use crate::backend::kernel::Loop;
use crate::base::DType;

/// One rectangle of `N` operands.
#[derive(Clone, Copy)]
pub struct Tile<const N: usize> {
    pub starts: [usize; N],
    pub down: Axis<N>,
    pub across: Axis<N>,
}

impl<const N: usize> Tile<N> {
    /// A loop of one or two dimensions, whole.
    #[inline(always)]
    pub fn of(nest: &Loop) -> Option<Self> {
        let (across, down) = match *nest.sizes {
            [columns] => (columns as usize, 1),
            [columns, rows] => (columns as usize, rows as usize),
            _ => return None,
        };
        let (down, across) = (Axis { size: down, ..Axis::ONCE }, Axis { size: across, ..Axis::ONCE });
        let mut tile = Tile { starts: [0; N], down, across };
        for (at, operand) in nest.operands.iter().take(N).enumerate() {
            let strides = &*operand.strides;
            tile.starts[at] = operand.address;
            tile.across.strides[at] = strides[0] as isize;
            tile.down.strides[at] = strides.get(1).map_or(0, |&stride| stride as isize);
        }
        Some(tile)
    }

    #[inline(always)]
    pub fn count(&self) -> usize {
        self.down.size * self.across.size
    }

    #[inline(always)]
    pub fn plane(&self, operand: usize, dtype: DType) -> Plane {
        let (down, across) = (self.down.strides[operand], self.across.strides[operand]);
        Plane { address: self.starts[operand], dtype, down, across }
    }
}

/// The rectangles of a nest. Their columns follow the innermost loop, and they are numbered in loop order.
pub struct Tiles<const N: usize> {
    /// The loops over the rectangles' first elements.
    grid: Nest<N>,
    down: Axis<N>,
    across: Axis<N>,
    height: usize,
    width: usize,
    /// Rectangles from one step of the rows' loop in `grid` to the next, and how many steps it has.
    band: usize,
    bands: usize,
}

impl<const N: usize> Tiles<N> {
    /// Rectangles of at most `area` elements and `width` columns, whose rows follow the loop at `row_axis`.
    pub fn new(mut grid: Nest<N>, row_axis: usize, width: usize, area: usize) -> Self {
        if grid.axes.len() == 1 {
            grid.axes.push(Axis::ONCE);
        }
        let (across, down) = (grid.axes[0], grid.axes[row_axis]);
        let width = width.min(area).min(across.size);
        let height = (area / width).min(down.size);
        for (position, steps) in [(0, width), (row_axis, height)] {
            let axis = &mut grid.axes[position];
            axis.size = axis.size.div_ceil(steps);
            axis.strides = axis.strides.map(|stride| stride.wrapping_mul(steps as isize));
        }
        let band = grid.axes[..row_axis].iter().map(|axis| axis.size).product();
        Tiles { bands: grid.axes[row_axis].size, grid, down, across, height, width, band }
    }

    /// Rectangles of at most `area` elements which, read row by row, take the steps in loop order.
    pub fn in_order(nest: Nest<N>, area: usize) -> Self {
        Tiles::new(nest, 1, area, area)
    }

    pub fn count(&self) -> usize {
        self.grid.count()
    }

    /// Elements in a whole rectangle.
    pub fn area(&self) -> usize {
        self.height * self.width
    }

    /// The rectangles with these numbers.
    #[inline]
    pub fn range(&self, range: Range<usize>) -> impl Iterator<Item = Tile<N>> {
        self.grid.steps(range.clone()).zip(range).map(|(starts, number)| {
            let column = divide(number, self.grid.axes[0].size).1 * self.width;
            let row = divide(divide(number, self.band).0, self.bands).1 * self.height;
            let down = Axis { size: self.height.min(self.down.size - row), ..self.down };
            Tile {
                starts,
                down,
                across: Axis { size: self.width.min(self.across.size - column), ..self.across },
            }
        })
    }
}

/// The shorter side of a rectangle that is read by columns and written by rows.
const TURN: usize = 64;

/// Cuts a nest whose steps may be taken in any order, so that whole cache lines of every operand are used at once.
pub fn for_locality<const N: usize>(nest: Nest<N>, area: usize) -> Tiles<N> {
    let (inner, outer) = (nest.axes[0], &nest.axes[1..]);
    let mut candidates = (1..).zip(outer);
    // An operand that is read against its grain wants its own innermost loop among the two.
    let turned = (1..N).find_map(|operand| {
        let step = |axis: &Axis<N>| axis.strides[operand].unsigned_abs();
        let finer = candidates.clone().filter(|(_, axis)| (1..step(&inner)).contains(&step(axis)));
        finer.min_by_key(|(_, axis)| step(axis))
    });
    let (row_axis, width) = match turned {
        Some((position, axis)) => (position, area / axis.size.min(TURN)),
        None => (1, area),
    };
    let is_roomy =
        |axis: &Axis<N>| inner.size * axis.size >= if turned.is_some() { 4 * TURN } else { area / 16 };
    let row_axis = match outer.get(row_axis - 1) {
        Some(axis) if !is_roomy(axis) => {
            candidates.find(|(_, axis)| is_roomy(axis)).map_or(row_axis, |(position, _)| position)
        }
        _ => row_axis,
    };
    Tiles::new(nest, row_axis, width, area)
}
