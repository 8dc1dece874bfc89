// explain, show, memory, describe and the assertions about aliases.
// docs/diagnostics.md pins their full output; these are the edges.

const TEXT = #{ text: true };

fn says(report, part) {
    assert(report.contains(part), `no "${part}" in:
${report}`);
}

fn omits(report, part) {
    assert(!report.contains(part), `"${part}" is in:
${report}`);
}

// What follows a heading of a report, on that line.
fn field(report, heading) {
    let line = report.split("\n").find(|line| line.starts_with(`  ${heading} `));
    line.sub_string(12)
}

fn failure(body) {
    try { body.call(); } catch (error) {
        assert_eq(error.code, "assertion");
        return error.message;
    }
    throw "the assertion held";
}

test("describe agrees with the reductions on every dtype and layout", || {
    manual_seed(0);
    for dtype in [bool, uint8, int8, int16, int32, int64, float16, bfloat16, float32, float64] {
        let whole = (rand(70, 90) * 100).floor().remainder(if dtype == bool { 2 } else { 101 }).to(dtype);
        let layouts = [
            whole, whole.t(), whole["3::2, 1::3"], whole[":, 5"].expand(4, 70),
            whole.view(-1).unfold(0, 3, 2), whole.view(-1)[..900].unfold(0, 100, 1),
        ];
        for t in layouts {
            let report = describe(t, TEXT);
            let wide = t.double();
            assert_close(parse_float(field(report, "mean")), wide.mean().item(), #{ rtol: 1e-4, atol: 0.0 });
            assert_close(parse_float(field(report, "std")), wide.std().item(), #{ rtol: 1e-4, atol: 0.0 });
            assert_eq(parse_int(field(report, "zeros").split(" ")[0]), (wide == 0).sum().item());
            if dtype != bool {
                assert_eq(field(report, "range"), `${t.min().long().item()} to ${t.max().long().item()}`);
            }
        }
    }
});

test("describe counts and finds what is not finite, and leaves it out of the moments", || {
    let t = tensor([[1.0, nan, 3.0], [-inf, inf, 5.0]]).t();
    let report = describe(t, TEXT);
    assert_eq(field(report, "NaN"), "1 (17%), at [1, 0]");
    assert_eq(field(report, "infinite"), "2 (33%), one at [0, 1]");
    assert_eq([field(report, "mean"), field(report, "std")], ["3", "2"]);
    omits(describe(full([3], nan), TEXT), "range");
});

test("describe is exact at the ends of int64 and float64", || {
    let near = describe(tensor([9223372036854775805, 9223372036854775807]), TEXT);
    assert_eq(field(near, "range"), "9223372036854775805 to 9223372036854775807");
    assert_eq(field(near, "std"), "1.4142");
    let vast = describe(tensor([-1e308, 1e308, 1e308, 1e308], #{ dtype: float64 }), TEXT);
    assert_eq([field(vast, "mean"), field(vast, "std")], ["5e307", "1e308"]);
    let tiny = describe(tensor([1e-310, 3e-310], #{ dtype: float64 }), TEXT);
    assert_eq(field(tiny, "mean"), "2e-310");
    assert_eq(field(describe(tensor([1.0, 1.0000001]), TEXT), "range"), "1 to 1.0000001");
});

test("a tensor that fills more than one fetch is read whole", || {
    let t = zeros(1100, 1000);
    t["-1, -1"] = nan;
    t["600, 1"] = -7;
    assert_eq(field(describe(t, TEXT), "NaN"), "1 (<1%), at [1099, 999]");
    says(describe(t[":, 1"], TEXT), "-7 to 0");
});

test("trillions of repeated elements take no time", || {
    let wide = tensor([1.0, 3.0]).expand(1000000000000, 2);
    assert_eq(field(describe(wide, TEXT), "mean"), "2");
    says(show(wide, TEXT), "×1000000000000");
    says(explain(wide, TEXT), "elements share memory: [0, 0] is [1, 0]");
    assert_unchanged(wide, || wide[0].sum());

    let windows = arange(100000).unfold(0, 50000, 1);
    assert_eq(field(describe(windows, TEXT), "zeros"), "1 (<1%)");
    says(failure(|| assert_unchanged(windows, || windows[0][2].fill_(-1))), "3 of 2500050000 elements differ");
});

test("layouts that interleave are counted exactly", || {
    let flat = zeros(4000);
    let tangled = flat.as_strided([30, 30], [61, 67]);
    says(explain(tangled, TEXT), "reaches 3.5 KiB (22%)");
    omits(show(tangled, TEXT), "?");
    says(show(tangled, flat[..62], TEXT), "share 2 cells");
    says(show(flat["::2"], flat["1::2"], TEXT), "share no cell");
});

test("empty, freed and undefined tensors are answered", || {
    says(explain(zeros(0, 3), TEXT), "reaches no byte");
    says(show(zeros(5)[2..2], TEXT), "·");
    assert_eq(describe(zeros(0), TEXT).split(", ")[1], "0 elements");

    let freed = ones(100);
    freed.storage().resize_(0);
    says(explain(freed, TEXT), "unusable: it needs 400 bytes of its storage, which has 0");
    says(show(freed, TEXT), "past the storage's end");
    assert_throws(|| describe(freed), "storage_bounds");
    assert_unchanged(freed, || freed.shape);
    says(failure(|| assert_unchanged(freed, || freed.storage().resize_(400))), "has grown");

    let nothing = undefined_tensor();
    says(explain(nothing, TEXT), "nothing: an undefined tensor");
    says(show(nothing, TEXT), "nothing is undefined");
    assert_throws(|| describe(nothing), "undefined");
    assert_throws(|| show(null_storage()), "undefined");
    assert_unchanged(nothing, || 1);
    says(failure(|| assert_alias(nothing, nothing)), "has no storage");
});

test("looking changes nothing", || {
    let t = empty(8);
    t[..2] = 1;
    let before = [explain(t, TEXT), t._version, t.storage().use_count()];
    says(before[0], "reaches 24 bytes that nothing has written");
    show(t, TEXT);
    describe(t, TEXT);
    memory(TEXT);
    assert_unchanged(t, || ());
    assert_eq([explain(t, TEXT), t._version, t.storage().use_count()], before);
});

test("never-written bytes follow indexed writes, and the report says when they cannot", || {
    let few = empty(4);
    few[tensor([0, 1, 3])] = 1;
    says(explain(few, TEXT), "reaches 4 bytes that nothing has written");
    omits(explain(few[..2], TEXT), "nothing has written");

    let many = empty(5000, 2);
    many[":, 0"] = 1;
    says(explain(many[":, 0"], TEXT), "may reach bytes");
    many.zero_();
    omits(explain(many, TEXT), "nothing has written");
});

test("tensors take their names from the call", || {
    let model = #{ weight: ones(2) };
    let parts = arange(4).split(2);
    says(model.weight.explain(TEXT), "model.weight: float32[2]");
    says(show(parts, TEXT), "parts[0] and parts[1] share no cell");
    says(show([parts[1], parts[0].view(1, 2)], TEXT), "parts[1] and parts[0].view(1, 2) share");
    says(show(#{ left: parts[0], right: parts[1] }, TEXT), "left and right");
    says(Fn("describe").call(model.weight, TEXT), "tensor 0: float32[2]");
    says(show(#{ "\x1b[2J": model.weight }, TEXT), "\\u{1b}[2J");
    assert_throws(|| show(#{ rate: 0.1 }), "argument");
    assert_throws(|| show([]), "argument");
    assert_throws(|| show(zeros(33).unbind()), "limit");
});

test("a small view is blamed only when nothing else holds the storage", || {
    let big = zeros(10000);
    let tip = big[..2];
    omits(memory(TEXT), "only tip");
    let handle = big.storage();
    big = ();
    omits(memory(TEXT), "only tip");
    handle = ();
    says(memory(TEXT), "only tip, using 8 bytes");
    says(explain(tip, TEXT), "would free 39.1 KiB");
    tip = tip.clone();
    omits(memory(TEXT), "zeros(10000)");
});

test("memory lists what only the graph holds, and sums the rows that it leaves out", || {
    let w = ones(500).requires_grad_();
    let loss = w.exp().sum();
    says(memory(TEXT).split("\n").find(|line| line.contains("w.exp() ")), "the graph");
    says(memory(#{ rows: 1, text: true }), "other calls");
    loss.backward();
    omits(memory(TEXT), "the graph");
});

test("the records are bounded and keep nothing alive", || {
    let allocated = || allocator(ones(1).device).stats().allocated;
    let start = allocated.call();
    {
        let base = zeros(1000);
        let view = base;
        for i in 0..500 {
            view = view[1..];
            view[0] += 1;
        }
        let report = explain(view, TEXT);
        says(report, "496 more calls");
        says(report, "(500 times)");
        assert(report.split("\n").len() < 16);
        assert_eq(base.storage().use_count(), 2);
    }
    assert_eq(allocated.call(), start);
});

test("assert_unchanged sees bits, layout and storage, and only the tensor's own elements", || {
    let t = tensor([0.0, nan, 0.1, 4.0]);
    assert_eq(assert_unchanged(t[..3], || { t[3] = 5; "done" }), "done");
    says(failure(|| assert_unchanged(t, || t[0].neg_())), "[0] was 0.0 and is -0.0");
    says(failure(|| assert_unchanged(t, || t.data[2].fill_(0.2))), "[2] was 0.1 and is 0.2");
    says(failure(|| assert_unchanged(t, || t.unsqueeze_(0))), "and is float32[1, 4]");
    says(failure(|| assert_unchanged(t, || t.set_(t.clone()))), "another storage");
    says(failure(|| assert_unchanged(t, || t.storage().resize_(4))), "has shrunk");
    let pair = zeros(2);
    says(failure(|| assert_no_alias(pair[0], pair[1])), "share no byte");
});

test("a tensor on a GPU is read without allocating there", || {
    if !cuda::is_available() { skip("needs CUDA") }
    let host = arange(6000.0, #{ device: "cpu" }).view(3, 2000);
    let t = host.cuda();
    let allocations = allocator("cuda:0").stats().allocations;
    for pick in [|x| x, |x| x.t(), |x| x[":, 7"]] {
        assert_eq(field(describe(pick.call(t), TEXT), "mean"), field(describe(pick.call(host), TEXT), "mean"));
    }
    says(show(t[1][..2], TEXT).split("\n").find(|line| line.starts_with("  value")), "2000 2001");
    says(explain(t, TEXT), "float32[3, 2000] on cuda:0");
    says(memory(TEXT), "cuda:0: 23.4 KiB in 1 storage");
    assert_unchanged(t, || ());
    assert_eq(allocator("cuda:0").stats().allocations, allocations);
});
