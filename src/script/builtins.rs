//! Replacements for those of Rhai's own functions that would give a wrong number, hang, or abort the process.

use std::cmp::Ordering;
use std::time::{Duration, Instant};

use rhai::{Array, Blob, Dynamic, FuncRegistration, ImmutableString, Module, NativeCallContext};

use super::{Host, value};
use crate::base::{Device, Result, fail, interrupt};
use crate::memory::Heap;

pub(super) fn add(host: &Host, module: &mut Module) {
    add_exact_comparisons(module);
    add_sleep(host, module);
    add_checked_sizes(host, module);
}

/// Stock Rhai compares floats with a tolerance, by which `1e-20 > 0.0` is false.
fn add_exact_comparisons(module: &mut Module) {
    use Ordering::*;
    type Holds = fn(Option<Ordering>) -> bool;
    let comparisons: [(&str, Holds); 6] = [
        ("==", |order| order == Some(Equal)),
        ("!=", |order| order != Some(Equal)),
        ("<", |order| order == Some(Less)),
        (">", |order| order == Some(Greater)),
        ("<=", |order| order.is_some_and(Ordering::is_le)),
        (">=", |order| order.is_some_and(Ordering::is_ge)),
    ];
    for (name, holds) in comparisons {
        let new = || FuncRegistration::new(name);
        new().set_into_module(module, move |a: f64, b: f64| holds(a.partial_cmp(&b)));
        new().set_into_module(module, move |a: i64, b: f64| holds(value::compare_exactly(a, b)));
        new().set_into_module(module, move |a: f64, b: i64| {
            holds(value::compare_exactly(b, a).map(Ordering::reverse))
        });
    }
}

/// Rhai's `sleep` cannot be interrupted.
fn add_sleep(host: &Host, module: &mut Module) {
    fn sleep(seconds: f64) -> Result<()> {
        let started = Instant::now();
        while let left @ 1e-9.. = seconds - started.elapsed().as_secs_f64() {
            interrupt::check()?;
            std::thread::sleep(Duration::from_secs_f64(left.min(0.02)));
        }
        Ok(())
    }
    let new = || FuncRegistration::new("sleep").with_volatility(true);
    let [for_float, for_int] = [host.clone(), host.clone()];
    new().set_into_module(module, move |call: NativeCallContext, seconds: f64| {
        for_float.call(&call, || sleep(seconds))
    });
    new().set_into_module(module, move |call: NativeCallContext, seconds: i64| {
        for_int.call(&call, || sleep(seconds as f64))
    });
}

/// Lengthens `items` to `length` with copies of `item`, if there is memory for that.
fn pad<T: Clone>(items: &mut Vec<T>, length: i64, item: T) -> Result<()> {
    let more = usize::try_from(length).unwrap_or(0).saturating_sub(items.len());
    Heap::of(Device::Cpu)?.check_room(more.saturating_mul(size_of::<T>()))?;
    if items.try_reserve(more).is_err() {
        fail!(OutOfMemory, "there is no memory for {length} items");
    }
    items.resize(items.len() + more, item);
    Ok(())
}

/// The functions to which a script can give any size. Rhai's would abort when memory runs out.
fn add_checked_sizes(host: &Host, module: &mut Module) {
    let [a, b, c, d, e, f] = std::array::from_fn(|_| host.clone());
    let blob = |length: i64, byte: i64| {
        let mut bytes = Blob::new();
        pad(&mut bytes, length, byte as u8).map(|()| bytes)
    };
    let new = || FuncRegistration::new("blob");
    new().set_into_module(module, move |call: NativeCallContext, length: i64| {
        a.call(&call, || blob(length, 0))
    });
    new().set_into_module(module, move |call: NativeCallContext, length: i64, byte: i64| {
        b.call(&call, || blob(length, byte))
    });

    let new = || FuncRegistration::new("pad").with_purity(false);
    new().set_into_module(
        module,
        move |call: NativeCallContext, items: &mut Array, length: i64, item: Dynamic| {
            c.call(&call, || pad(items, length, item))
        },
    );
    new().set_into_module(
        module,
        move |call: NativeCallContext, bytes: &mut Blob, length: i64, byte: i64| {
            d.call(&call, || pad(bytes, length, byte as u8))
        },
    );
    new().set_into_module(
        module,
        move |call: NativeCallContext, text: &mut ImmutableString, length: i64, filler: char| {
            e.call(&call, || pad_text(text, length, &filler.to_string()))
        },
    );
    new().set_into_module(
        module,
        move |call: NativeCallContext, text: &mut ImmutableString, length: i64, filler: &str| {
            f.call(&call, || pad_text(text, length, filler))
        },
    );
}

fn pad_text(text: &mut ImmutableString, length: i64, filler: &str) -> Result<()> {
    let more = usize::try_from(length).unwrap_or(0).saturating_sub(text.chars().count());
    Heap::of(Device::Cpu)?.check_room(more.saturating_mul(size_of::<char>()))?;
    *text += filler.chars().cycle().take(more).collect::<String>();
    Ok(())
}
