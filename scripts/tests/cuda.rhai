// CUDA storages. Run on a GPU, or with --emulate-cuda.

fn need_gpus(count) {
    if cuda::device_count() < count { skip(`needs ${count} CUDA devices`); }
}

test("data goes to the device and back", || {
    need_gpus(1);
    let host = tensor([1.0, 2.0, 4.0, 0.5]);
    let t = empty([4], #{ device: "cuda" });
    t.copy_(host);
    let result = t.reciprocal();
    assert(result.is_cuda && result.detach().is_cuda && !t.is_alias_of(host));
    assert_eq(result.cpu().tolist(), [1, 0.5, 0.25, 2]);
    assert_throws(|| t + host, "device");
});

test("a storage keeps its bytes and aliases as it grows, small or large", || {
    need_gpus(1);
    let t = arange(4, #{ device: "cuda" });
    let view = t[1..3];
    for count in [5, 1000, 300000, 3000000] {
        t.resize_([count]);
        assert_layout(t, #{ storage_nbytes: count * 8, device: "cuda:0" });
        assert(view.is_alias_of(t));
        assert_eq([view.tolist(), t[-1].item()], [[1, 2], 0]);
    }
});

test("free, regrow and refill", || {
    need_gpus(1);
    let t = ones([1 << 20], #{ device: "cuda" });
    let held = cuda::memory_allocated();
    t.storage().resize_(0);
    assert(cuda::memory_allocated() <= held - (4 << 20));
    assert_eq([t.shape, t.storage().device], [[1 << 20], "cuda:0"]);
    assert_throws(|| t.cpu(), "storage_bounds");
    t.storage().resize_(4 << 20);
    assert_eq(t[-1].item(), 0);
    assert_eq(t.fill_(3)[-1].item(), 3);
});

test("a storage resizes on its own device", || {
    need_gpus(2);
    let t = ones([2], #{ device: "cuda:1" });
    let first = cuda::memory_allocated(0);
    t.storage().resize_(0);
    t.resize_([1 << 16]);
    assert_eq([t.storage().device, cuda::current_device(), cuda::memory_allocated(0)], ["cuda:1", 0, first]);
});

test("the device guard is undone by an error", || {
    need_gpus(2);
    assert_eq(cuda::device(1, || ones([1], #{ device: "cuda" }).device), "cuda:1");
    assert_throws(|| cuda::device(1, || ones(2).view(3)), "shape");
    assert_eq(cuda::current_device(), 0);
});

test("running out of device memory changes nothing", || {
    need_gpus(1);
    let t = arange(3, #{ device: "cuda" });
    assert_throws(|| t.resize_([1 << 36]), "out_of_memory");
    assert_eq(t.tolist(), [0, 1, 2]);
});

test("pinned memory", || {
    need_gpus(1);
    let plain = arange(6);
    let pinned = plain.pin_memory();
    assert(pinned.is_pinned() && pinned[2..].is_pinned() && pinned.is_cpu);
    assert(!pinned.is_alias_of(plain) && pinned.pin_memory().is_same(pinned));
    let t = pinned.to("cuda", #{ non_blocking: true });
    pinned.zero_();
    assert_eq(t.cpu(), plain);
    assert(pinned.resize_([5000]).is_pinned());
    assert_eq(zeros(0, 3).pin_memory().shape, [0, 3]);
});

test("growing a large storage copies nothing", || {
    need_gpus(1);
    let t = ones([16 << 20], #{ device: "cuda", dtype: uint8 });
    let copied = allocator("cuda:0").stats().resize_copied;
    t.resize_([200 << 20]);
    assert_eq(allocator("cuda:0").stats().resize_copied, copied);
    assert_eq([t[(16 << 20) - 1].item(), t[16 << 20].item()], [1, 0]);
});
