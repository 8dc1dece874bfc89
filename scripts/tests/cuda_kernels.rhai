// CUDA against the CPU, at sizes on both sides of each threshold in the kernels: 65,536 elements (kernels for exact
// dtypes, with 16-byte packs), 256 threads to a block, tiles of 4,096, sort runs of 2,048, and lines cut into parts.

if !cuda::is_available() { skip("needs a CUDA device"); }
manual_seed(0);

// `f` gets the inputs as an array and makes its own views, so that they are strided on both devices.
fn on_both(inputs, f) {
    let got = f.call(inputs.map(|t| t.to("cuda").clone()));
    let want = f.call(inputs.map(|t| t.cpu().clone()));
    assert(got.is_cuda && want.is_cpu);
    [got.cpu(), want]
}

fn same(inputs, f) {
    let pair = on_both(inputs, f);
    assert_eq(pair[0], pair[1]);
}

fn near(inputs, f) {
    let pair = on_both(inputs, f);
    assert_close(pair[0], pair[1]);
}

// Small whole numbers, whose sums are exact in any order.
fn whole(shape, dtype) { randint(-4, 5, shape).to(dtype) }

fn specials(dtype) {
    let values = [0.0, -0.0, 1.0, -1.0, 0.5, -2.5, 3.0, 7.25, 1e-3, 300.0, -7e4, 3e9, -1e19, inf, -inf, nan];
    tensor(values, #{ dtype: float64 }).to(dtype)
}

test("elementwise: packs, ragged ends and misaligned operands", || {
    for dtype in [uint8, float16, float32, int64] {
        for count in [1, 257, 65535, 65536, 66001] {
            same([whole([count], dtype), whole([count], dtype)], |t| t[0] + t[1]);
        }
        let t = whole([66000], dtype);
        same([t], |t| t[0][1..] + t[0][..-1]);
        same([t, t], |t| { t[0][1..] += t[1][..-1]; t[0] });
        same([t], |t| { t[0][16..-3] = 3; t[0] });
    }
});

test("elementwise: broadcasts, steps, mixed dtypes and many dimensions", || {
    for columns in [4, 260, 259] {
        let rows = 66000 / columns + 1;
        let inputs = [whole([rows, columns], float32), whole([columns], float32), whole([rows, 1], float32)];
        same(inputs, |t| t[0].addcmul(t[1], t[2]));
        same(inputs, |t| where(t[0] > 0, t[1], t[2]));
        same(inputs, |t| t[0].flip([0, 1]));
    }
    same([whole([300, 480], float32)], |t| t[0][":, ::2"] + t[0][":, 1::2"]);
    same([whole([300, 264], float32)], |t| t[0][":, :259"].mul_(2));
    same([whole([70000], int8), whole([70000], float64)], |t| t[0] * t[1]);
    same([whole([2, 3, 2, 3, 2, 3, 2, 3, 2], int32)], |t| t[0] - t[0].permute(8, 7, 6, 5, 4, 3, 2, 1, 0));
});

test("transposes go through tiles of every shape", || {
    for shape in [[256, 256], [301, 230], [22000, 3], [3, 22000], [9, 7400], [7400, 9]] {
        same([arange(shape[0] * shape[1], #{ dtype: int32 }).view(shape)], |t| t[0].t().contiguous());
    }
    for dtype in [uint8, bfloat16, float64] {
        same([whole([3, 130, 170], dtype)], |t| t[0].permute(2, 0, 1).contiguous());
    }
    same([whole([270, 250], float32), whole([250, 270], int16)], |t| t[0] + t[1].t());
});

test("every dtype converts to every other as on the CPU", || {
    let dtypes = [
        "bool", "uint8", "int8", "int16", "int32", "int64", "float16", "bfloat16", "float32", "float64", "uint16",
        "uint32", "uint64", "float8_e4m3fn", "float8_e4m3fnuz", "float8_e5m2", "float8_e5m2fnuz", "float8_e8m0fnu",
    ];
    let bytes = cat([arange(256), randint(0, 256, [2048])]).to(uint8);
    for from in dtypes {
        let inputs = [specials(from), (randn([500]) * 200).to(from), if from == "bool" { bytes > 99 } else { bytes.view(from) }];
        for to in dtypes {
            // Through float64, since a NaN's payload may differ.
            for t in inputs { same([t], |t| t[0].to(to).to(float64)); }
        }
    }
    for to in [float16, bfloat16, int8, "float8_e4m3fn"] {
        same([randn([66001]) * 50], |t| t[0].to(to).to(float32));
    }
});

test("special values come out as on the CPU", || {
    let binary = [
        |a, b| a / b, |a, b| a % b, |a, b| a.fmod(b), |a, b| a.floor_divide(b), |a, b| a ** b, |a, b| a.maximum(b),
        |a, b| a.atan2(b), |a, b| a.clamp(b, b + 1), |a, b| a.lerp(b, 0.75),
    ];
    for dtype in [float16, float32, float64] {
        let t = specials(dtype);
        for f in binary { near([t], |t| f.call(t[0].unsqueeze(1), t[0])); }
        let pairs = stack(broadcast_tensors([t.unsqueeze(1), t]), -1);
        for f in [|t| t.softmax(-1), |t| t.log_softmax(-1), |t| t.amax(-1), |t| t.argmin(-1), |t| t.std(-1)] {
            near([pairs], |t| f.call(t[0]));
        }
        same([t], |t| t[0].argsort(#{ stable: true }));
    }
});

// Lines that fill part of a warp, a block or many blocks, each taken along and across memory.
const FOLDED = [[1, 1], [7, 33], [3, 1000], [1, 70001], [2, 40000], [300, 260], [22000, 3], [17, 4099]];

test("reductions", || {
    for shape in FOLDED {
        for dim in [0, 1] {
            let floats = [whole(shape, float32)];
            same(floats, |t| t[0].sum(dim));
            same(floats, |t| t[0].argmax(dim));
            near([randn(shape) + 1000], |t| t[0].std(dim, #{ correction: 0 }));
        }
    }
    let cube = [whole([30, 50, 48], int16)];
    same(cube, |t| t[0].sum([0, 2]));
    same(cube, |t| t[0].permute(2, 0, 1).argmin());
    same(cube, |t| t[0].count_nonzero());
    same(cube, |t| t[0].amin([0, 1]));
    near([rand([70000]).half()], |t| t[0].mean());
    near([randn([70000]).double()], |t| t[0].norm());
    near([rand([70000]).double() * 0.02 + 0.99], |t| t[0].prod());
    near([full([300000], 0.1)], |t| t[0].sum());
});

test("scans and row operations", || {
    for shape in FOLDED {
        for dim in [0, 1] {
            same([whole(shape, float32)], |t| t[0].cumsum(dim));
            near([randn(shape) * 5], |t| t[0].log_softmax(dim));
        }
        let columns = [shape[1]];
        near([randn(shape), randn(columns), randn(columns)], |t| layer_norm(t[0], columns, t[1], t[2], 0.01));
    }
    same([whole([70001], int64)], |t| t[0].cumsum(0));
    near([randn([70, 1000]).half()], |t| t[0].softmax(1));
});

test("masks", || {
    for count in [1, 300, 5000, 70001] {
        for share in [0.0, 0.3, 1.0] {
            same([arange(count, #{ dtype: int32 }), rand([count]) < share], |t| t[0][t[1]]);
        }
    }
    let mask = rand([270, 250]) < 0.5;
    same([whole([250, 270], float16), mask], |t| t[0].t().masked_select(t[1]));
    same([mask], |t| t[0].nonzero());
});

test("sorts are stable across runs and merges", || {
    for shape in [[5, 1], [300, 7], [3, 100], [2, 2048], [3, 2049], [1, 9000], [1, 66000]] {
        same([whole(shape, float32)], |t| t[0].argsort(#{ stable: true }));
    }
    for dtype in [bool, int8, int64, bfloat16, float64] {
        let t = [(randn([4500, 2]) * 40).to(dtype)];
        same(t, |t| t[0].sort(#{ dim: 0, descending: true, stable: true }).indices);
        same(t, |t| t[0].sort(#{ dim: 0 }).values);
    }
    for keep in [1, 5, 2048, 2500, 10999] {
        same([randn([2, 11000])], |t| t[0].topk(keep).values);
    }
});

test("gathers", || {
    for width in [1, 7, 64] {
        same([whole([100, width], float32), randint(-100, 100, [66000 / width + 1])], |t| t[0][t[1]]);
    }
    same([whole([300, 50], uint8), randint(0, 50, [300, 250])], |t| t[0].gather(1, t[1]));
});

test("the last duplicate wins, and sums follow the order of the indices", || {
    for count in [1, 32, 33, 5000] {
        let inputs = [zeros([20, 15]), randint(0, 20, [count]), randn([count, 15])];
        same(inputs, |t| t[0].index_put_([t[1]], t[2]));
        same(inputs, |t| t[0].index_put_([t[1]], t[2], true));
        for dtype in [int8, int32, int64, float16] {
            let inputs = [zeros([3, 9], #{ dtype: dtype }), randint(0, 9, [3, count]), whole([3, count], dtype)];
            same(inputs, |t| t[0].scatter_(1, t[1], t[2]));
            same(inputs, |t| t[0].scatter_add_(1, t[1], t[2]));
        }
    }
    same([zeros([5, 6]), randint(0, 5, [9, 1]), randint(0, 6, [11]), randn([9, 11])], |t| t[0].index_put_([t[1], t[2]], t[3]));
});

test("a bad index is named, writes nothing and leaves the device usable", || {
    for count in [3, 70000] {
        let table = zeros([10], #{ device: "cuda" });
        let index = zeros([count], #{ dtype: int64 });
        index[count - 2] = 77;
        index[count - 1] = -88;
        let error = assert_throws(|| table.index_fill_(0, index.cuda(), 1), "index");
        assert(error.message.contains("77"), error.message);
        assert_eq(table.sum().item(), 0);
    }
});

test("products in every layout", || {
    for dtype in [int32, float16, bfloat16, float32, float64] {
        let inputs = [whole([2, 3, 10, 12], dtype), whole([3, 12, 14], dtype)];
        same(inputs, |t| t[0] @ t[1]);
        same(inputs, |t| t[1].mT @ t[0][0].mT);
        same(inputs, |t| t[0]["0, :, ::2, ::2"] @ t[1]["0, ::2, 1:"]);
        same(inputs, |t| t[0][0][0][0].expand(5, 12) @ t[1][0]);
        same(inputs, |t| t[0]["0, 0, :, 0"].dot(t[1]["0, :10, 1"]));
        same(inputs, |t| t[1][0][0].addmm(t[0][0][0], t[1][1]));
    }
    same([whole([2, 1, 70, 80], float32), whole([3, 80, 140], float32)], |t| t[0] @ t[1][":, :, ::2"]);
    same([whole([66000, 2, 1], float32)], |t| t[0] @ t[0].mT);
    same([whole([70000], int64)], |t| t[0].dot(t[0]));
    same([whole([40, 50], int64)], |t| t[0] @ t[0].t());
});

test("ramps", || {
    for dtype in [int32, float16, float64] {
        for count in [1, 66001] {
            let there = arange(0, count, #{ dtype: dtype, device: "cuda" });
            assert_eq(there.cpu(), arange(0, count, #{ dtype: dtype, device: "cpu" }));
        }
    }
});
