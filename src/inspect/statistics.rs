//! A tensor's range, moments and histogram, in two passes over its bytes.

use super::walk::{BLOCK, Walk};
use crate::backend::cpu::vectorized;
use crate::base::values::{NonFinite, decode, exact};
use crate::base::{Dims, Result};
use crate::plan::Strided;

/// Independent sums, so that the compiler can keep them in vectors.
const LANES: usize = 8;
/// The most bars in a histogram.
const BARS: usize = 10;

/// What [`Statistics::of`] finds. The moments leave NaNs and infinities out.
#[derive(Default)]
pub struct Statistics {
    pub non_finite: NonFinite,
    /// The index of a NaN, and of an infinity.
    pub examples: [Option<Dims>; 2],
    pub zeros: u64,
    /// `None` if no element is finite.
    pub spread: Option<Spread>,
}

pub struct Spread {
    pub bars: Bars,
    pub counts: Vec<u64>,
    pub mean: f64,
    /// With Bessel's correction, as `std` has it.
    pub deviation: f64,
}

/// The finite values' range, cut into equal parts.
#[derive(Clone, Copy)]
pub enum Bars {
    Integers { least: i128, greatest: i128, width: i128 },
    Floats { least: f64, greatest: f64 },
}

impl Statistics {
    pub fn of(data: &Strided) -> Result<Statistics> {
        data.check_bounds()?;
        let (walk, dtype) = (Walk::new(data)?, data.dtype);
        let mut statistics = Statistics::default();
        let (mut least, mut greatest) = (f64::INFINITY, f64::NEG_INFINITY);
        let (mut least_int, mut greatest_int) = (i128::MAX, i128::MIN);
        let (mut values, mut offsets) = ([0.0; BLOCK], [None; 2]);
        walk.visit(&mut |block| {
            let values = &mut values[..block.bytes.len() / dtype.size()];
            decode(block.bytes, dtype, values);
            let mut found = NonFinite::default();
            let (low, high, zeros) = vectorized(
                #[inline(always)]
                || {
                    found.add(block.bytes, dtype);
                    survey(values)
                },
            );
            (least, greatest) = (least.min(low), greatest.max(high));
            statistics.zeros += zeros * block.weight;
            statistics.non_finite.nan += found.nan * block.weight;
            statistics.non_finite.infinite += found.infinite * block.weight;
            let tests = [(found.nan, f64::is_nan as fn(f64) -> bool), (found.infinite, f64::is_infinite)];
            for (offset, (count, test)) in offsets.iter_mut().zip(tests) {
                if offset.is_none() && count > 0 {
                    *offset = values.iter().position(|&value| test(value)).map(block.offset_of);
                }
            }
            if !dtype.is_float() {
                let mut widen =
                    |value: i128| (least_int, greatest_int) = (least_int.min(value), greatest_int.max(value));
                match is_exact(low, high) {
                    true => [low as i128, high as i128].into_iter().for_each(widen),
                    false => block.bytes.chunks_exact(8).for_each(|element| widen(exact(element, dtype))),
                }
            }
        })?;
        for (example, offset) in statistics.examples.iter_mut().zip(offsets) {
            *example = offset.map(|offset| data.layout.index_at(offset)).transpose()?;
        }
        if least <= greatest {
            let bars = match dtype.is_float() {
                true => Bars::Floats { least, greatest },
                false => {
                    let width = (greatest_int - least_int) / BARS as i128 + 1;
                    Bars::Integers { least: least_int, greatest: greatest_int, width }
                }
            };
            statistics.spread = Some(Spread::of(&walk, bars)?);
        }
        Ok(statistics)
    }
}

/// Whether `f64` holds every integer in this range.
fn is_exact(least: f64, greatest: f64) -> bool {
    least.abs().max(greatest.abs()) < (1u64 << 52) as f64
}

/// The least and greatest finite value, and the count of zeros.
#[inline(always)]
fn survey(values: &[f64]) -> (f64, f64, u64) {
    let (mut least, mut greatest) = ([f64::INFINITY; LANES], [f64::NEG_INFINITY; LANES]);
    in_lanes(
        values,
        #[inline(always)]
        |lane, value| {
            let value = if value.is_finite() { value } else { f64::NAN };
            least[lane] = if value < least[lane] { value } else { least[lane] };
            greatest[lane] = if value > greatest[lane] { value } else { greatest[lane] };
        },
    );
    (
        least.into_iter().fold(f64::INFINITY, f64::min),
        greatest.into_iter().fold(f64::NEG_INFINITY, f64::max),
        values.iter().map(|&value| u64::from(value == 0.0)).sum(),
    )
}

#[inline(always)]
fn in_lanes(values: &[f64], mut visit: impl FnMut(usize, f64)) {
    let (groups, rest) = values.as_chunks::<LANES>();
    for group in groups {
        for (lane, &value) in group.iter().enumerate() {
            visit(lane, value);
        }
    }
    rest.iter().enumerate().for_each(|(lane, &value)| visit(lane, value));
}

impl Bars {
    pub fn count(self) -> usize {
        match self {
            Bars::Integers { least, greatest, width } => ((greatest - least) / width) as usize + 1,
            Bars::Floats { least, greatest } => {
                if least == greatest {
                    1
                } else {
                    BARS
                }
            }
        }
    }
}

impl Spread {
    fn of(walk: &Walk, bars: Bars) -> Result<Spread> {
        let (dtype, last) = (walk.data.dtype, bars.count() - 1);
        // Integers that `f64` would round are measured from the least of them.
        let (origin, least, greatest) = match bars {
            Bars::Floats { least, greatest } => (None, least, greatest),
            Bars::Integers { least, greatest, .. } if is_exact(least as f64, greatest as f64) => {
                (None, least as f64, greatest as f64)
            }
            Bars::Integers { least, greatest, .. } => (Some(least), 0.0, (greatest - least) as f64),
        };
        // A power of two near the greatest magnitude, so that scaling is exact and no sum overflows.
        let unit = least.abs().max(greatest.abs()).log2().floor().clamp(-1000.0, 1000.0).exp2();
        let (scale, start, middle) = (1.0 / unit, least / unit, (least / unit + greatest / unit) / 2.0);
        let width = match bars {
            Bars::Integers { width, .. } => width as f64 / unit,
            Bars::Floats { .. } => ((greatest / unit - start) / (last + 1) as f64).max(f64::MIN_POSITIVE),
        };
        let (mut counts, mut sums) = (vec![0; last + 1], [0.0; 3]);
        let (mut values, mut places) = ([0.0; BLOCK], [0u8; BLOCK]);
        walk.visit(&mut |block| {
            let values = &mut values[..block.bytes.len() / dtype.size()];
            match origin {
                None => decode(block.bytes, dtype, values),
                Some(origin) => (values.iter_mut().zip(block.bytes.chunks_exact(8)))
                    .for_each(|(value, element)| *value = (exact(element, dtype) - origin) as f64),
            }
            vectorized(
                #[inline(always)]
                || {
                    let mut lanes = [[0.0; LANES]; 3];
                    in_lanes(
                        values,
                        #[inline(always)]
                        |lane, value| {
                            let (scaled, offset) = if value.is_finite() {
                                (value * scale, value * scale - middle)
                            } else {
                                (0.0, 0.0)
                            };
                            lanes[0][lane] += scaled;
                            lanes[1][lane] += offset;
                            lanes[2][lane] += offset * offset;
                        },
                    );
                    for (sum, lanes) in sums.iter_mut().zip(lanes) {
                        *sum += lanes.iter().sum::<f64>() * block.weight as f64;
                    }
                    for (place, &value) in places.iter_mut().zip(&*values) {
                        let bar = ((value * scale - start) / width).floor();
                        let bar = if bar < last as f64 { bar } else { last as f64 };
                        // Adding 2⁵² leaves a small whole number in the low bits, which vectorises as `as u8` does not.
                        *place = if value.is_finite() {
                            (bar + (1u64 << 52) as f64).to_bits() as u8
                        } else {
                            u8::MAX
                        };
                    }
                    for (bar, count) in counts.iter_mut().enumerate() {
                        let hits = places[..values.len()].iter().map(|&place| u16::from(place == bar as u8));
                        *count += u64::from(hits.sum::<u16>()) * block.weight;
                    }
                },
            );
        })?;
        let ([sum, offsets, squares], count) = (sums, counts.iter().sum::<u64>() as f64);
        let variance = (squares - offsets * offsets / count).max(0.0) / (count - 1.0);
        let mean = origin.unwrap_or(0) as f64 + sum / count * unit;
        Ok(Spread { bars, counts, mean, deviation: variance.sqrt() * unit })
    }
}
