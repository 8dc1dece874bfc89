//! Files that PyTorch, NumPy and safetensors wrote.

use tensh::formats::{Keys, LoadOptions, load};
use tensh::{DType, Scalar};

use super::*;

fn load_keys(name: &str, keys: &[&str]) -> Result<Value> {
    let keys = Some(keys.iter().map(|&key| key.to_owned()).collect());
    Checkpoint::open(fixture(name))?.load(&LoadOptions { keys, ..LoadOptions::default() }, &mut |_, _| {})
}

#[test]
fn pytorch_views_keep_their_storages_offsets_and_strides() {
    for name in ["views.pt", "views-old.pt", "views-protocol5.pt"] {
        let views = load(fixture(name)).unwrap();
        for (name, sizes, strides, offset) in [
            ("transposed", &[6, 4][..], &[1, 6][..], 0),
            ("strided", &[3], &[4], 3),
            ("expanded", &[2, 2], &[0, 0], 5),
        ] {
            assert_eq!(tensor(&views, name).layout(), Layout::new(sizes, strides, offset).unwrap());
            assert!(tensor(&views, name).is_alias_of(tensor(&views, "base")));
        }
        assert_eq!(floats(tensor(&views, "strided")), [3.0, 7.0, 11.0]);
        let small = tensor(&views, "small");
        assert_eq!((floats(small), small.storage().nbytes()), (vec![40.0, 41.0], 800));
        assert!(small.storage().is_resizable() && small.storage().data_ptr().is_multiple_of(64));
    }
}

#[test]
fn every_dtype_is_read() {
    for name in ["dtypes.pt", "dtypes.safetensors"] {
        let tensors = load(fixture(name)).unwrap();
        for dtype in DType::ALL.into_iter().filter(|&dtype| dtype != DType::F8E8M0Fnu) {
            let tensor = tensor(&tensors, dtype.name());
            assert_eq!((tensor.dtype(), &tensor.shape()[..]), (dtype, &[2, 2][..]));
            assert_eq!(floats(tensor), if dtype == DType::Bool { [1.0; 4] } else { [1.0, 2.0, 4.0, 8.0] });
        }
    }
}

#[test]
fn a_training_checkpoint_keeps_its_structure() {
    let checkpoint = load(fixture("training.ckpt")).unwrap();
    assert!(tensor(&checkpoint, "model/embed").is_alias_of(tensor(&checkpoint, "model/head")));
    assert!(
        tensor(&checkpoint, "parameter").requires_grad()
            && !tensor(&checkpoint, "model/head").requires_grad()
    );
    assert_eq!(floats(tensor(&checkpoint, "optimizer/state/0/momentum_buffer")), [1.0; 6]);
    let written = |key| format!("{:?}", checkpoint.get(key).unwrap());
    assert_eq!(
        written("plain"),
        r#"List([None, Bool(true), Int(-1099511627776), Float(0.25), Str("é\n"), Bytes([0, 255]), List([Int(1), Int(2)]), List([Int(3)])])"#
    );
    assert_eq!(written("torch"), r#"List([List([Int(2), Int(3)]), Str("bfloat16"), Str("cuda:1")])"#);
    assert_eq!(written("counts"), r#"Map([("a", Int(2)), ("b", Int(1))], Text)"#);
    assert!(matches!(checkpoint.get("optimizer").unwrap().get("state"), Some(Value::Map(_, Keys::Integers))));
}

#[test]
fn keys_choose_what_is_loaded() {
    let some = load_keys("training.ckpt", &["model.head", "counts", "plain.1"]).unwrap();
    assert!(some.get("optimizer").is_none() && some.get("model").unwrap().get("embed").is_none());
    assert_eq!(tensor(&some, "model/head").shape()[..], [2, 3]);
    assert!(format!("{:?}", some.get("plain").unwrap()).starts_with("List([None, Bool(true), None,"));
    assert!(some.get("counts").unwrap().get("b").is_some());
    let error = load_keys("training.ckpt", &["model.haed"]).unwrap_err();
    assert!(error.hint().unwrap().contains("\"model.head\""), "{error:?}");
}

#[test]
fn what_tensh_lacks_is_refused_by_name_and_the_rest_still_loads() {
    assert_refused(load(fixture("foreign.pt")), "\"complex\" is a tensor of dtype complex64");
    assert_refused(load_keys("foreign.pt", &["sparse"]), "\"sparse\" is a sparse tensor");
    assert_refused(
        load_keys("foreign.pt", &["trap"]),
        "\"trap\" is a Python object that needs \"posix.system\"",
    );
    assert_eq!(tensor(&load_keys("foreign.pt", &["fine"]).unwrap(), "fine").numel(), 3);
}

#[test]
fn the_ties_that_save_model_notes_are_restored() {
    let tied = load(fixture("tied.safetensors")).unwrap();
    assert!(tensor(&tied, "embed").is_set_to(tensor(&tied, "head")));
}

#[test]
fn shards_load_as_one_map() {
    let all = load(fixture("sharded.safetensors.index.json")).unwrap();
    assert_eq!((floats(tensor(&all, "a")), floats(tensor(&all, "b"))), (vec![1.0; 2], vec![2.0; 2]));
}

#[test]
fn numpy_arrays_of_either_order_and_byte_order() {
    let array = load(fixture("fortran-big-endian.npy")).unwrap();
    let array = array.as_tensor().unwrap();
    assert_eq!((&array.strides()[..], floats(array)), (&[1, 2][..], floats(&ramp(6))));
    for name in ["arrays.npz", "compressed.npz"] {
        let arrays = load(fixture(name)).unwrap();
        assert_eq!(
            (tensor(&arrays, "grid").dtype(), floats(tensor(&arrays, "grid"))),
            (DType::F16, floats(&ramp(6)))
        );
        assert_eq!(tensor(&arrays, "scalar").item().unwrap(), Scalar::Float(2f64.powi(63)));
        assert_eq!(tensor(&arrays, "empty").shape()[..], [0, 3]);
    }
}
