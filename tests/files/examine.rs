//! `inspect` and `diff`.

use std::collections::HashSet;

use tensh::formats::{Mismatch, NonFinite, SaveOptions, save_with};
use tensh::{DType, Device, Scalar};

use super::corrupt::Random;
use super::*;

fn of(values: &[f64], dtype: DType) -> Tensor {
    let scalars: Vec<Scalar> = values.iter().map(|&value| value.into()).collect();
    Tensor::from_scalars(&scalars, &[values.len() as i64], dtype, Device::Cpu).unwrap()
}

fn packed(tensor: &Tensor) -> Tensor {
    Tensor::from_bytes(&tensor.shape(), tensor.dtype(), |out| {
        tensor.with_bytes(|bytes| out.copy_from_slice(bytes))
    })
    .unwrap()
}

#[test]
fn inspect_finds_sharing_and_unreached_bytes() {
    let summary = inspect(&fixture("views.pt")).unwrap();
    let storages: Vec<_> =
        summary.storages.iter().map(|s| (s.nbytes, s.tensors.clone(), s.unreached)).collect();
    assert_eq!(storages, [(96, vec![0, 1, 2, 3], Some(0)), (800, vec![4], Some(784))]);
    assert_eq!(summary.duplicates, []);
}

#[test]
fn inspect_lists_the_rest_of_a_file_that_cannot_be_loaded() {
    let summary = inspect(&fixture("foreign.pt")).unwrap();
    let listed: Vec<_> = summary.tensors.iter().map(|t| (&*t.name, &*t.dtype, t.non_finite)).collect();
    assert_eq!(
        listed,
        [("fine", "float32", Some(NonFinite { nan: 1, infinite: 1 })), ("complex", "complex64", None)]
    );
    assert_eq!(
        Vec::from_iter(summary.refused.iter().map(|(name, _)| name)),
        ["complex", "sparse", "options", "trap"]
    );
    assert_eq!(summary.foreign_names, ["argparse.Namespace", "posix.system"]);
}

#[test]
fn duplicates_are_equal_contents_in_different_storages() {
    let columns = view(&ramp(6), &[2, 3], &[1, 2], 0);
    let value = Value::from_iter([
        ("a", columns.clone()),
        ("other", ramp(6)),
        ("tied", columns.clone()),
        ("copy", packed(&columns)),
    ]);
    let summary = inspect(&Folder::new().save("d.pt", &value)).unwrap();
    assert_eq!(
        Vec::from_iter(summary.duplicates.iter().map(|group| (&group.tensors[..], group.wasted))),
        [(&[0, 2, 3][..], 24)]
    );
}

#[test]
fn non_finite_counts_in_every_float_dtype() {
    for dtype in DType::ALL.into_iter().filter(|dtype| dtype.is_float()) {
        let tensor =
            of(&[1.0, f64::NAN, -f64::NAN, f64::INFINITY, f64::NEG_INFINITY, dtype.max_finite()], dtype);
        let count = |test: fn(&f64) -> bool| floats(&tensor).into_iter().filter(test).count() as u64;
        let expected = NonFinite { nan: count(|x| x.is_nan()), infinite: count(|x| x.is_infinite()) };
        assert_eq!(
            inspect(&Folder::new().save("t.pt", &tensor.into())).unwrap().tensors[0].non_finite,
            Some(expected)
        );
    }
}

#[test]
fn random_views_stream_in_order_and_reach_what_brute_force_says() {
    let (folder, mut random, base) = (Folder::new(), Random(7), ramp(400_000));
    for _ in 0..40 {
        let views: Vec<Tensor> = (0..3)
            .map(|_| {
                let sizes: Vec<i64> = (0..random.below(4)).map(|_| random.below(7) as i64).collect();
                let strides: Vec<i64> =
                    sizes.iter().map(|_| [0, 1, 2, 3, 5, 12, 700, 20_000][random.below(8)]).collect();
                view(&base, &sizes, &strides, random.below(30) as i64)
            })
            .collect();
        let path = folder.save("views.pt", &Value::List(views.iter().cloned().map(Value::from).collect()));
        let copies =
            Value::from_iter(views.iter().enumerate().map(|(i, view)| (i.to_string(), packed(view))));
        let found = differences(&path, &folder.save("copies.npz", &copies)).unwrap();
        let tied = views.iter().filter(|view| view.numel() > 0).count();
        assert!(matches!((tied, &found[..]), (0 | 1, []) | (2.., [Difference::TieLost(_)])), "{found:?}");
        let reached: HashSet<u64> = views.iter().flat_map(floats).map(|value| value as u64).collect();
        assert_eq!(inspect(&path).unwrap().storages[0].unreached, Some(4 * (400_000 - reached.len() as u64)));
        std::fs::remove_file(path).and(std::fs::remove_file(folder.path("copies.npz"))).unwrap();
    }
}

#[test]
fn a_large_compressed_column_major_array_is_compared_with_a_row_major_one() {
    let (folder, columns) = (Folder::new(), view(&ramp(420_000), &[600, 700], &[1, 600], 0));
    let options = SaveOptions { compress: true, ..Default::default() };
    save_with(&Value::from_iter([("t", columns.clone())]), folder.path("a.npz"), &options).unwrap();
    let mut values = columns.to_vec::<f32>().unwrap();
    values[555 * 700 + 3] += 2.0;
    let rows = folder
        .save("b.safetensors", &Value::from_iter([("t", Tensor::from_slice(&values, &[600, 700]).unwrap())]));
    let mismatch = Mismatch {
        count: 1,
        total: 420_000,
        index: vec![555, 3],
        values: [2355.0, 2357.0].map(Scalar::Float),
        gap: 2.0,
    };
    assert_eq!(
        differences(&folder.path("a.npz"), &rows).unwrap(),
        [Difference::Values("t".into(), mismatch)]
    );
}

#[test]
fn diff_reports_every_kind_of_difference() {
    let (folder, tied, newly_tied) = (Folder::new(), ramp(2), ramp(3));
    let a = Value::from_iter([
        ("gone", ramp(1).into()),
        ("old name", ramp(7).into()),
        ("shape", ramp(4).into()),
        ("dtype", ramp(2).into()),
        ("values", of(&[1.0, f64::NAN, 3.0, 4.0], DType::F32).into()),
        ("step", Value::Int(1)),
        ("p", tied.clone().into()),
        ("q", tied.into()),
        ("r", ramp(3).into()),
        ("s", ramp(3).into()),
    ] as [(_, Value); 10]);
    let b = Value::from_iter([
        ("new name", ramp(7).into()),
        ("fresh", ramp(5).into()),
        ("shape", view(&ramp(4), &[2, 2], &[2, 1], 0).into()),
        ("dtype", of(&[0.0, 1.0], DType::F8E4M3Fn).into()),
        ("values", of(&[1.5, f64::NAN, 1.0, 4.0], DType::F32).into()),
        ("step", Value::Int(2)),
        ("p", ramp(2).into()),
        ("q", ramp(2).into()),
        ("r", newly_tied.clone().into()),
        ("s", newly_tied.into()),
    ] as [(_, Value); 10]);
    let mismatch =
        Mismatch { count: 2, total: 4, index: vec![2], values: [3.0, 1.0].map(Scalar::Float), gap: 2.0 };
    assert_eq!(
        differences(&folder.save("a.pt", &a), &folder.save("b.pt", &b)).unwrap(),
        [
            Difference::Missing("gone".into(), "float32 [1]".into()),
            Difference::Renamed("old name".into(), "new name".into()),
            Difference::Added("fresh".into(), "float32 [5]".into()),
            Difference::Shape("shape".into(), [[4][..].into(), [2, 2][..].into()]),
            Difference::DType("dtype".into(), [DType::F32, DType::F8E4M3Fn]),
            Difference::Values("values".into(), mismatch),
            Difference::Changed("step".into(), ["1".into(), "2".into()]),
            Difference::TieLost(vec![vec!["p".into()], vec!["q".into()]]),
            Difference::TieAdded(vec![vec!["r".into()], vec!["s".into()]]),
        ]
    );
}

#[test]
fn tolerances_forgive_small_gaps_but_no_nan_or_infinity() {
    let folder = Folder::new();
    let count = |a: Tensor, b: Tensor, rtol, atol| {
        let [a, b] = [("a.npy", a), ("b.npy", b)]
            .map(|(name, t)| Checkpoint::open(folder.save(name, &t.into())).unwrap());
        match &diff(&a, &b, Tolerance { rtol, atol, equal_nan: true }, &mut |_, _| {}).unwrap()[..] {
            [Difference::Values(_, mismatch)] => mismatch.count,
            other => other.len() as u64,
        }
    };
    let wide = |values: &[f64]| of(values, DType::F64);
    assert_eq!(count(wide(&[101.0, 0.5, -0.0]), wide(&[100.0, 0.0, 0.0]), 0.01, 0.0), 1);
    assert_eq!(count(wide(&[101.0, 0.5]), wide(&[100.0, 0.0]), 0.01, 0.5), 0);
    assert_eq!(
        count(wide(&[f64::NAN, 1.0, f64::INFINITY]), wide(&[1.0, f64::INFINITY, f64::INFINITY]), 1.0, 9.0),
        2
    );
    let long = |value: i64| Tensor::from_slice(&[value], &[1]).unwrap();
    assert_eq!(count(long(i64::MAX), long(i64::MAX - 1), 0.0, 0.0), 1);
}

#[test]
fn a_trillion_repeats_of_one_element_take_no_time() {
    let folder = Folder::new();
    let [a, b] = [("a.pt", 0), ("b.pt", 1)]
        .map(|(name, at)| folder.save(name, &view(&ramp(2), &[1 << 40], &[0], at).into()));
    assert_eq!(inspect(&a).unwrap().tensors[0].non_finite, None);
    assert_eq!(differences(&a, &a).unwrap(), []);
    assert!(matches!(differences(&a, &b).unwrap()[..], [Difference::NotCompared(..)]));
}
