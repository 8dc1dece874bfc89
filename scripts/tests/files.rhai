test("a PyTorch file keeps views, plain values and nesting", || {
    let base = arange(12.0);
    let plain = [(), true, -3, 0.5, "é\n", blob(2, 255), #{ empty: [] }];
    save(#{ base: base, column: base.view(3, 4).T[1], plain: plain }, "nested.pt");

    let loaded = load("nested.pt");
    assert_eq(loaded.plain, plain);
    assert_layout(loaded.column, #{ shape: [3], stride: [4], offset: 1, storage_nbytes: 48 });
    loaded.base[5] = -1;
    assert_eq(loaded.column.tolist(), [1, -1, 9]);
    loaded.base.resize_([100]);
    assert_eq(loaded.column.storage().nbytes(), 400);
});

test("keys choose what is loaded, and device where", || {
    let weight = ones(2);
    save(#{ a: weight, b: weight, c: zeros(2) }, "some.safetensors", #{ metadata: #{ best: "a" } });
    assert_eq(load("some.safetensors").keys(), ["a", "b", "c"]);
    assert_eq(load("some.safetensors", #{ keys: "b" }), #{ b: weight });

    let placed = load("some.safetensors", #{ keys: ["a", "b"], device: "cuda:0" });
    assert_eq([placed.keys(), placed.a.device], [["a", "b"], "cuda:0"]);
    assert(placed.a.is_alias_of(placed.b));
    save(placed, "some.safetensors");
    assert_eq(load("some.safetensors"), #{ a: weight, b: weight });
});

test("dtypes that tensh only holds can be viewed, converted and saved", || {
    for dtype in [uint16, uint32, uint64, float8_e4m3fn, float8_e5m2] {
        save(#{ t: arange(6).to(dtype).view(2, 3).T }, "held.safetensors");
        let held = load("held.safetensors").t;
        assert_eq([held.dtype, held[1].to(int64).tolist()], [dtype, [1, 4]]);
        assert_throws(|| held + 1, "dtype");
    }
});

test("what cannot be saved is refused", || {
    assert_throws(|| save(#{ f: || 1 }, "refused.pt"), "argument");
    assert_throws(|| save(ones(1), "refused.safetensors"), "file");
    assert_throws(|| save(ones(1), "refused.txt"), "file");
    assert_throws(|| save(undefined_tensor(), "refused.npy"), "undefined");
    assert_throws(|| save(ones(1), "refused.npy", #{ compress: true }), "argument");
    assert_throws(|| save(#{}, "refused.safetensors", #{ metadata: #{ step: 1 } }), "argument");
    assert_throws(|| save(#{}, "refused.safetensors.index.json", #{ max_shard_bytes: -1 }), "argument");
    assert_throws(|| save(#{ t: ones(1).expand([1 << 50]) }, "refused.npz"), "out_of_memory");
    let deep = [];
    for level in 0..200 {
        deep = [deep];
    }
    assert_throws(|| save(deep, "refused.pt"), "limit");
    assert_throws(|| load("refused.pt"), "file");
});
