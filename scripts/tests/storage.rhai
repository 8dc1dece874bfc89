// Storage, DataPtr and Allocator, as docs/storage.md describes them.

test("a tensor knows its storage and its place in it", || {
    let base = arange(12, #{ dtype: float32 });
    let tail = base[5..];
    assert(base.has_storage() && base.defined());
    assert_eq(base.storage().nbytes(), 48);
    assert_eq([tail.storage_offset(), tail.sym_storage_offset()], [5, 5]);
    assert_eq(tail.data_ptr() - base.data_ptr(), 20);
    assert_eq(tail.const_data_ptr(), tail.data_ptr());
    assert_eq(tail.storage().data_ptr(), base.data_ptr());
    assert_eq(base.data_ptr() % 64, 0);
    assert_eq(tail.view(int16).storage_offset(), 10);
});

test("aliasing is about the storage, sharing is about bytes", || {
    let base = zeros(8);
    assert(base[..4].is_alias_of(base[4..]));
    assert(!shares_memory(base[..4], base[4..]));
    assert(shares_memory(base[..5], base[4..]));
    assert(!shares_memory(base["::2"], base["1::2"]));
    assert(base[3..3].is_alias_of(base));
    assert(!shares_memory(base[3..3], base));
    assert(!base.clone().is_alias_of(base));
    assert(shares_memory(base.storage(), base[4..].storage()));
    assert(!zeros(0).is_alias_of(zeros(0)));
});

test("internal overlap is exact", || {
    let base = zeros(16);
    assert(has_internal_overlap(base.expand(2, 16)));
    assert(has_internal_overlap(base.unfold(0, 3, 2)));
    assert(!has_internal_overlap(base.as_strided([3, 2], [2, 3])));
    assert(has_internal_overlap(base.as_strided([4, 3], [2, 3])));
});

test("an undefined tensor is safe to ask", || {
    let nothing = undefined_tensor();
    assert(!nothing.defined() && !nothing.has_storage());
    assert_eq(nothing.storage_offset(), 0);
    assert(!nothing.storage().valid());
    assert(!nothing.is_alias_of(nothing) && !ones(1).is_alias_of(nothing));
    assert_throws(|| nothing + 1, "undefined");
    assert_throws(|| nothing.resize_([2]), "undefined");
});

test("a null storage is safe to ask", || {
    let s = null_storage();
    assert_eq([s.valid(), s.resizable(), s.unique()], [false, false, false]);
    assert_eq([s.nbytes(), s.data_ptr(), s.use_count()], [0, 0, 0]);
    assert_eq(s.device, "cpu");
    assert_eq(s.allocator(), ());
    assert(!s.is_alias_of(s) && !storage(4).is_alias_of(s));
    assert_throws(|| s.resize_(4), "undefined");
    assert_throws(|| ones(1).set_(s), "undefined");
});

test("tensors count as owners; names and borrows do not", || {
    let t = ones(4);
    let same = t;
    let s = t.storage();
    assert(s.unique());
    {
        let view = t[1..];
        let detached = t.detach();
        assert_eq(s.use_count(), 3);
    }
    assert_eq(s.use_count(), 1);
    let owner = s.share();
    let borrowed = s.borrow();
    assert_eq(s.use_count(), 2);
    owner = ();
    assert(s.unique());
});

test("a borrow outlives the last owner", || {
    let s = full([2], 7, #{ dtype: uint8 }).storage();
    assert_eq(s.use_count(), 0);
    assert_eq(s.tolist(), [7, 7]);
});

test("every handle sees a resize", || {
    let s = storage(4);
    let other = s.share();
    s.fill_(9);
    other.resize_(6);
    assert_eq(s.tolist(), [9, 9, 9, 9, 0, 0]);
    s.resize_(2);
    s.resize_(4);
    assert_eq(other.tolist(), [9, 9, 0, 0]);
    s.resize_(0);
    assert(other.valid() && other.is_alias_of(s));
    assert_eq(other.data_ptr(), 0);
});

test("set_nbytes keeps the data", || {
    let s = storage(3);
    s.fill_(5);
    s.set_nbytes(5);
    assert_eq(s.tolist(), [5, 5, 5, 0, 0]);

    let fixed = storage(8, #{ resizable: false });
    fixed.set_nbytes(4);
    fixed.set_nbytes(8);
    assert_throws(|| fixed.set_nbytes(4096), "not_resizable");
    assert_throws(|| fixed.resize_(4), "not_resizable");
    assert_eq(fixed.nbytes(), 8);
});

test("reserved capacity keeps the address", || {
    let t = ones(4);
    t.storage().reserve_(1 << 20);
    let address = t.data_ptr();
    assert(t.storage().capacity() >= 1 << 20);
    assert_eq(t.storage().nbytes(), 16);
    t.resize_([1 << 18]);
    assert_eq(t.data_ptr(), address);
    assert_eq(t.sum().item(), 4);
});

test("a data pointer moves, and is freed once", || {
    let cpu = allocator("cpu");
    let t = tensor([1, 2], #{ dtype: uint8 });
    assert(t.storage().allocator() == cpu);
    let pointer = cpu.allocate(4);
    let address = pointer.get();
    let old = t.storage().set_data_ptr(pointer);
    assert(!pointer.valid());
    assert_eq([t.data_ptr(), t.storage().nbytes()], [address, 4]);
    assert_eq(t.tolist(), [0, 0]);

    let frees = cpu.stats().frees;
    t.storage().set_data_ptr_noswap(old);
    assert_eq(cpu.stats().frees, frees + 1);
    assert_eq(t.tolist(), [1, 2]);

    let taken = t.storage().release();
    assert_throws(|| t.tolist(), "storage_bounds");
    assert_eq(storage(taken).tolist(), [1, 2]);
});

test("null and cleared data pointers", || {
    assert(!null_data_ptr().valid() && !allocator("cpu").allocate(0).valid());
    let pointer = allocator("cpu").allocate(16);
    assert_eq([pointer.nbytes(), pointer.device], [16, "cpu"]);
    pointer.clear();
    pointer.clear();
    assert_eq([pointer.valid(), pointer.get()], [false, 0]);
});

test("a failed allocation changes nothing", || {
    let t = arange(4);
    let cpu = allocator("cpu");
    cpu.set_limit(cpu.stats().allocated + 4096);
    assert_throws(|| storage(1 << 20), "out_of_memory");
    assert_throws(|| t.resize_([1 << 20]), "out_of_memory");
    cpu.set_limit(());
    assert_layout(t, #{ shape: [4], storage_nbytes: 32, version: 0 });
    assert_eq(t.tolist(), [0, 1, 2, 3]);
});
