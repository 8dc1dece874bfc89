//! Round trips, and what a save leaves behind.

use tensh::formats::{SaveOptions, load, save, save_with};
use tensh::{DType, Device, Scalar};

use super::*;

#[test]
fn every_dtype_survives_every_format_that_has_it() {
    let folder = Folder::new();
    let values = [1, 2, 4, 8].map(Scalar::Int);
    for dtype in DType::ALL {
        let original = Tensor::from_scalars(&values, &[2, 2], dtype, Device::Cpu).unwrap();
        let named = Value::from_iter([("t", view(&original, &[2, 2], &[1, 2], 0))]);
        for name in ["t.pt", "t.safetensors", "t.safetensors.index.json", "t.npz"] {
            if name == "t.npz" && (dtype == DType::BF16 || dtype.name().starts_with("float8")) {
                assert_refused(save(&named, folder.path(name)), "which NumPy does not have");
                continue;
            }
            let loaded = load(folder.save(name, &named)).unwrap();
            assert_eq!(tensor(&loaded, "t").dtype(), dtype);
            assert_eq!(floats(tensor(&loaded, "t")), floats(tensor(&named, "t")), "{dtype} in {name}");
        }
    }
}

#[test]
fn pytorch_files_lose_nothing() {
    let folder = Folder::new();
    for name in ["views.pt", "training.ckpt"] {
        let original = load(fixture(name)).unwrap();
        let path = folder.save(name, &original);
        assert_eq!(format!("{:?}", load(&path).unwrap()), format!("{original:?}"));
        assert_eq!(inspect(&path).unwrap().tensors, inspect(&fixture(name)).unwrap().tensors);
    }
}

#[test]
fn one_storage_may_be_viewed_in_several_dtypes() {
    let floats = ramp(3);
    let bytes =
        Tensor::from_storage(&floats.storage(), DType::U8, Layout::new(&[2], &[1], 6).unwrap()).unwrap();
    for name in ["mixed.pt", "mixed.safetensors"] {
        let loaded =
            load(Folder::new().save(name, &Value::from_iter([("f", floats.clone()), ("b", bytes.clone())])))
                .unwrap();
        assert!(tensor(&loaded, "b").is_alias_of(tensor(&loaded, "f")));
        assert_eq!(tensor(&loaded, "b").to_vec::<u8>().unwrap(), [0x80, 0x3f]);
    }
}

#[test]
fn safetensors_keeps_ties_and_views() {
    let (base, apart) = (view(&ramp(30), &[4, 6], &[6, 1], 2), view(&ramp(6), &[3, 2], &[1, 3], 0));
    let original = Value::from_iter([
        ("a view", view(&base, &[2, 3], &[1, 6], 9)),
        ("base", base.clone()),
        ("tied", base),
        ("apart", apart.clone()),
        ("apart tied", apart),
    ]);
    let folder = Folder::new();
    for name in ["ties.safetensors", "ties.safetensors.index.json"] {
        save_with(
            &original,
            folder.path(name),
            &SaveOptions { max_shard_bytes: name.ends_with("json").then_some(1), ..Default::default() },
        )
        .unwrap();
        let loaded = load(folder.path(name)).unwrap();
        assert!(tensor(&loaded, "tied").is_set_to(tensor(&loaded, "base")));
        assert!(tensor(&loaded, "apart tied").is_set_to(tensor(&loaded, "apart")));
        assert_eq!(tensor(&loaded, "a view").layout(), Layout::new(&[2, 3], &[1, 6], 7).unwrap());
        assert_eq!(differences(&folder.path(name), &folder.save("ties.pt", &original)).unwrap(), []);
    }
    assert!(folder.path("ties-00002-of-00002.safetensors").exists());
}

#[test]
fn a_tie_is_not_believed_once_a_copy_has_been_edited() {
    let (folder, weight) = (Folder::new(), ramp(2));
    let path = folder.save("tied.safetensors", &Value::from_iter([("a", weight.clone()), ("b", weight)]));
    let mut bytes = std::fs::read(path).unwrap();
    *bytes.last_chunk_mut().unwrap() = 7f32.to_le_bytes();
    let loaded = load(folder.write("edited.safetensors", bytes)).unwrap();
    assert_eq!(
        (floats(tensor(&loaded, "a")), floats(tensor(&loaded, "b"))),
        (vec![0.0, 1.0], vec![0.0, 7.0])
    );
}

#[test]
fn numpy_files_keep_column_major_order_and_compress() {
    let folder = Folder::new();
    let columns = view(&ramp(6), &[2, 3], &[1, 2], 0);
    let loaded = load(folder.save("f.npy", &columns.clone().into())).unwrap();
    assert_eq!(loaded.as_tensor().unwrap().layout(), columns.layout());

    let repeats = Value::from_iter([("r", view(&ramp(4), &[5000, 4], &[0, 1], 0))]);
    save_with(&repeats, folder.path("r.npz"), &SaveOptions { compress: true, ..Default::default() }).unwrap();
    assert!(folder.path("r.npz").metadata().unwrap().len() < 2000);
    assert_eq!(floats(tensor(&load(folder.path("r.npz")).unwrap(), "r")), floats(tensor(&repeats, "r")));
}

#[test]
fn a_loaded_tensor_outlives_its_file() {
    let folder = Folder::new();
    let path = folder.save("t.npy", &ramp(300_000).into());
    let loaded = load(&path).unwrap();
    save(&loaded, &path).unwrap();
    assert_eq!(differences(&path, &folder.save("same.pt", &ramp(300_000).into())).unwrap(), []);
    folder.write("t.npy", "");
    assert_eq!(floats(loaded.as_tensor().unwrap())[299_999], 299_999.0);
}

#[test]
fn a_failed_save_leaves_the_old_file_and_nothing_else() {
    let folder = Folder::new();
    let path = folder.write("kept.npz", "old");
    let brain = Tensor::from_scalars(&[1.into()], &[], DType::BF16, Device::Cpu).unwrap();
    assert_refused(
        save(&Value::from_iter([("first", ramp(3)), ("second", brain)]), &path),
        "\"second\" is bfloat16",
    );
    assert_refused(save(&Value::from_iter([("n", Value::Int(1))]), &path), "\"n\" is a number");
    assert_refused(save(&ramp(1).into(), folder.path("missing/t.pt")), "cannot save");
    let shrunk = ramp(4);
    shrunk.storage().resize_(4).unwrap();
    assert_eq!(save(&Value::from_iter([("t", shrunk)]), &path).unwrap_err().code(), Code::StorageBounds);
    assert_eq!(std::fs::read(&path).unwrap(), b"old");
    assert_eq!(std::fs::read_dir(folder.path("")).unwrap().count(), 1);
}

#[cfg(unix)]
#[test]
fn saving_follows_a_link_and_keeps_permissions() {
    use std::os::unix::fs::{PermissionsExt, symlink};
    let folder = Folder::new();
    let target = folder.write("target.npy", "old");
    std::fs::set_permissions(&target, PermissionsExt::from_mode(0o600)).unwrap();
    symlink(&target, folder.path("link.npy")).unwrap();
    assert!(folder.save("link.npy", &ramp(2).into()).is_symlink());
    assert_eq!(target.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    assert_eq!(floats(load(&target).unwrap().as_tensor().unwrap()), [0.0, 1.0]);
}
