// A result must not depend on how its inputs lie in memory. Kernels cut their work into vectors and tiles, so the sizes
// here end on those edges, or one element past them.

manual_seed(0);
let sides = [1, 17, 64, 65, 129];
let dtypes = [uint8, float32];

// The same values: transposed, with gaps between rows, with gaps between elements, and transposed with gaps.
fn rearranged(t) {
    let rows = t.shape[0];
    let columns = t.shape[1];
    [
        t.new_empty([columns, rows]).t(),
        t.new_empty([rows, columns + 3]).narrow(1, 1, columns),
        t.new_empty([rows, columns, 2]).select(2, 1),
        t.new_empty([columns, rows + 1]).narrow(1, 1, rows).t(),
    ].map(|place| place.copy_(t))
}

// Small whole numbers, whose sums are exact in any order.
let functions = #{
    add: |a, b| a + b,
    add_to_plain: |a, b| b + a,
    mixed: |a, b| b.double() * a,
    row: |a, b| a * b[0],
    column: |a, b| a * b.narrow(1, 0, 1),
    as_row: |a, b| b - a[0],
    as_column: |a, b| b - a.narrow(1, 0, 1),
    compare: |a, b| b < a,
    choose: |a, b| where(b > 1, a, b),
    in_place: |a, b| a.mul_(b),
    into: |a, b| b.clone().add_(a),
    written: |a, b| a.copy_(b.int()),
    copy: |a, b| a.contiguous(),
    cast: |a, b| b.int().copy_(a),
    flip: |a, b| a.flip([0, 1]),
    triangle: |a, b| a.tril_(1),
    cat: |a, b| cat([a, b], 1),
    sum: |a, b| a.sum(#{ dtype: float32 }),
    sum_down: |a, b| a.sum(0, #{ dtype: float32 }),
    sum_along: |a, b| a.sum(1, #{ dtype: float32 }),
    argmax: |a, b| cat([a.argmax(0), a.argmax(1), a.argmax().view(1)]),
    amin: |a, b| cat([a.amin(0), a.amin(1)]),
    cumsum: |a, b| a.cumsum(0, #{ dtype: float64 }) - a.cumsum(1, #{ dtype: float64 }),
    sort: |a, b| a.argsort(#{ dim: 0, stable: true }) - a.argsort(#{ dim: 1, stable: true }),
    mask: |a, b| cat([a[b > 1], b[a > 1]]),
    gather: |a, b| a.gather(1, b.long() % a.shape[1]) + a.gather(0, b.long() % a.shape[0]),
    scatter: |a, b| a.scatter_(1, b.long() % a.shape[1], b),
    product: |a, b| a.float() @ b.float().t(),
};

for name in functions.keys() {
    let f = functions[name];
    test(`${name} gives the same on every layout`, || {
        for dtype in dtypes {
            for rows in sides {
                for columns in sides {
                    let a = randint(0, 4, [rows, columns]).to(dtype);
                    let b = randint(0, 4, [rows, columns]).to(dtype);
                    let want = f.call(a.clone(), b);
                    for (other, layout) in rearranged(a) {
                        assert(f.call(other, b).equal(want), `${dtype}[${rows}, ${columns}] in layout ${layout}`);
                    }
                }
            }
        }
    });
}

test("every order of three dimensions gives the same", || {
    let orders = [[0, 1, 2], [0, 2, 1], [1, 0, 2], [1, 2, 0], [2, 0, 1], [2, 1, 0]];
    for shape in [[3, 65, 64], [2, 33, 129], [17, 5, 65]] {
        let cube = randint(0, 100, shape).float();
        for first in orders {
            let a = cube.permute(first);
            let want = a.contiguous();
            for second in orders {
                let b = want.permute(second).clone(#{ memory_format: contiguous_format }).movedim([0, 1, 2], second);
                assert(equal(a + b, want * 2) && equal(b.mul_(a), want * want), `${shape} as ${first} and ${second}`);
            }
        }
    }
});

test("transposed rows that lie about a page apart", || {
    for (dtype, at) in [uint8, float16, float32, float64] {
        let page = [1024, 1024, 1024, 512][at];
        for columns in [page - 1, page, page + 1] {
            let a = randint(0, 100, [columns, 67]).to(dtype);
            let want = a.view(-1)[arange(67).view(-1, 1) + arange(columns) * 67];
            assert(a.t().contiguous().equal(want), `${dtype}[67, ${columns}]`);
        }
    }
});

test("short rows that repeat a row or an element", || {
    for dtype in [uint8, bfloat16, float32, int64] {
        for columns in [2, 3, 7, 16, 17, 33, 70, 150] {
            for rows in [5, 128, 333] {
                let values = randint(0, 10, [max(rows, columns)]).to(dtype);
                let places = arange(rows * columns).view(rows, columns);
                let row = values[..columns].expand(rows, columns);
                let column = values[..rows].view(-1, 1).expand(rows, columns);
                let what = `${dtype}[${rows}, ${columns}]`;
                assert(row.contiguous().equal(values[places % columns]), what);
                assert(column.contiguous().equal(values[places.floor_divide(columns)]), what);
                assert(equal(column * column + row, column.contiguous().pow(2) + row.contiguous()), what);
            }
        }
    }
});

test("many results of a reduction are in row-major order, however the input lies", || {
    let cube = randint(0, 100, [3, 50, 47]).float();
    for order in [[0, 2, 1], [2, 1, 0], [2, 0, 1]] {
        let a = cube.permute(order);
        let dim = order.index_of(0);
        for keepdim in [false, true] {
            for f in [|t| t.sum(dim, keepdim), |t| t.argmax(dim, keepdim), |t| t.amin(dim, keepdim)] {
                let found = f.call(a);
                assert(found.is_contiguous() && found.equal(f.call(a.contiguous())), `${order}`);
            }
        }
    }
});

test("large scatters take either kind of index, and write nothing if the last is bad", || {
    for dtype in [float16, bfloat16, float32] {
        let values = randint(0, 3, [70, 131]).to(dtype);
        let index = randint(0, 131, [70, 131]);
        let want = zeros(70, 131, #{ dtype: int64 }).scatter_add_(1, index, values.long()).to(dtype);
        let rows = arange(70).view(-1, 1);
        assert_eq(want.double().sum(1), values.double().sum(1));
        assert_eq(zeros_like(values).scatter_add_(1, index, values), want);
        for places in [rows * 131 + index, rows * 131 + index - 70 * 131, (rows * 131 + index).int()] {
            assert_eq(zeros_like(values).view(-1).index_put_([places], values, true), want.view(-1));
        }
        for bad in [131, -1, -9223372036854775807 - 1, 9223372036854775807] {
            index[69][130] = bad;
            assert_throws(|| values.scatter_add_(1, index, want), "index");
            assert_eq(values.double().sum(1), want.double().sum(1));
        }
    }
});

test("a reduction needs no more memory than its result", || {
    let turned = ones(64, 64, 2).permute(1, 0, 2);
    let heap = allocator("cpu");
    heap.set_limit(heap.stats().allocated + 20000);
    let sums = turned.sum(2);
    heap.set_limit(());
    assert_eq(sums, full([64, 64], 2.0));
});

test("triangles of transposed matrices, tall and wide", || {
    for shape in [[130, 40], [40, 130], [2, 200, 100]] {
        let a = randint(1, 100, shape).mT;
        let sides = arange(a.size(-1)) - arange(a.size(-2)).view(-1, 1);
        for diagonal in [-300, -39, -1, 0, 7, 39, 300] {
            assert_eq(a.tril(diagonal), a * (sides <= diagonal));
            assert_eq(a.triu(diagonal), a * (sides >= diagonal));
        }
    }
});
