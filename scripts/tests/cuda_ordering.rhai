// Work on CUDA is only queued. Whatever the host does meanwhile, results are those of doing it all in order.

if !cuda::is_available() { skip("needs a CUDA device"); }

test("a copy between devices is ordered with the work of both", || {
    if cuda::device_count() < 2 { skip("needs 2 CUDA devices"); }
    for count in [5, 600000] {
        let source = ones([count], #{ device: "cuda:0" }) * 3;
        let copy = source.to("cuda:1");
        source.zero_();
        assert_eq(source[-1].item(), 0);
        assert_eq((copy + 1)[-1].item(), 4);
    }
});

test("a storage that outgrows its addresses, or shrinks, keeps what was queued for it", || {
    let t = full([2 << 20], 1, #{ device: "cuda", dtype: uint8 });
    t[-4..] += 1;
    t.resize_([100 << 20]);
    t[-4..] += 3;
    t.storage().resize_(40 << 20);
    t.resize_([40 << 20]);
    assert_eq([t[0].item(), t[(2 << 20) - 1].item(), t[2 << 20].item(), t[-1].item()], [1, 2, 0, 0]);
});

test("host memory may change as soon as an upload returns", || {
    for count in [1, 30000, 600000] {
        let host = zeros([count], #{ device: "cpu" });
        let copies = [];
        for value in 0..40 { copies.push(host.fill_(value).cuda()); }
        for (copy, value) in copies { assert_eq([copy[0].item(), copy[-1].item()], [value, value]); }
    }
});

test("pinned memory that is dropped is not reused before its copy has run", || {
    let copies = [];
    for value in 0..1100 {
        copies.push(full([4], value, #{ device: "cpu" }).pin_memory().to("cuda", #{ non_blocking: true }));
    }
    for (copy, value) in copies { assert_eq(copy[0].item(), value); }
    let abandoned = copies[0].to("cpu", #{ non_blocking: true });
    abandoned = ();
    cuda::empty_cache();
    assert_eq(allocator("pinned").stats().reserved, 0);
});

test("queued copies of one pinned tensor follow each other, and host code follows them", || {
    let pinned = empty([3, 4], #{ device: "cpu", pin_memory: true });
    let there = arange(4.0, #{ device: "cuda" });
    pinned[0].copy_(there + 1, true);
    let back = pinned[0..2].to("cuda", #{ non_blocking: true });
    pinned[2].copy_(there.flip([0]).long(), true);
    let halves = pinned.to("cuda", float16, true);
    let other = pinned.to(`cuda:${cuda::device_count() - 1}`, #{ non_blocking: true });
    pinned.zero_();
    let rows = [[1, 2, 3, 4], [0, 0, 0, 0], [3, 2, 1, 0]];
    assert_eq([back.tolist(), halves.tolist(), other.tolist()], [rows.extract(0, 2), rows, rows]);
});

test("indices on the host are read at once, and mix with those on the device", || {
    let t = arange(12, #{ device: "cuda" }).view(3, 4);
    let rows = tensor([2, 0], #{ device: "cpu" });
    let picked = [t[rows], t[ix(rows, rows.cuda())], t[(t[":, 0"] > 0).cpu()]];
    rows.fill_(3);
    assert_throws(|| { t[rows] = 0; }, "index");
    assert_eq(picked.map(|t| t.sum().item()), [44, 10, 60]);
    assert_eq(t.sum().item(), 66);
});

test("a change to a large saved tensor is noticed, unless it is undone or misses it", || {
    let backward_after = |change| {
        let base = arange(40000.0, #{ device: "cuda" }).view(200, 200);
        let x = ones([1], #{ device: "cuda", requires_grad: true });
        let y = (x * base[":, 1::2"]).sum();
        change.call(base.data);
        y.backward();
    };
    backward_after.call(|t| { t[":, ::2"] = 0; });
    backward_after.call(|t| t.neg_().neg_());
    assert_throws(|| backward_after.call(|t| { t["-1, -1"] = 0; }), "modified_in_place");
    assert_throws(|| backward_after.call(|t| t.copy_(t.flip([0]))), "modified_in_place");
});
