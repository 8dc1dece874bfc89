test("refusals of tensh's own", || {
    let t = arange(4);
    assert_throws(|| { t[1..] = t[..3]; }, "overlap");
    assert_throws(|| t % 0, "argument");
    assert_throws(|| add(t, 1, #{ out: t[..2] }), "shape");
    assert_throws(|| t.index_fill_(0, tensor([0, 9]), 7), "index");
    t[..1].detach_();
});

test("a storage that has shrunk", || {
    let t = arange(4);
    t.storage().resize_(16);
    let head = t[..2];
    let tail = t[2..];
    assert_throws(|| tail.sum(), "storage_bounds");
    t.storage().set_nbytes(24);
});

test("bytes that were never written", || {
    let t = empty([3], #{ dtype: int64 });
    t[2].item();
    t[0] = 5;
    t.tolist();
    let total = t.sum();
});

test("what PyTorch leaves open", || {
    let values = tensor([1.0, 2.0], #{ requires_grad: true });
    zeros(2).index_put([tensor([0, 0])], values).sum().backward();
    let best = tensor([1, 1, 0]).topk(1);
    let whole = tensor([nan]).long();
    let row = arange(4).view(2, 2)[..1];
    row.add_(row[0]);
});

test("what PyTorch lacks", || {
    let s = storage(allocator("cpu").allocate(2));
    s.fill_(3).use_count();
    undefined_tensor().numel();
});
