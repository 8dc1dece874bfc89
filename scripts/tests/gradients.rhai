// Every gradient formula against central differences, in float64.

/// Each input is a shape, for values from 0.3 to 1.7 with random signs.
fn check(name, inputs, f) {
    check(name, inputs, f, false);
}

fn check_positive(name, inputs, f) {
    check(name, inputs, f, true);
}

fn check(name, inputs, f, positive) {
    test(name, || {
        manual_seed(name.len());
        let leaves = [];
        for shape in inputs {
            let values = rand(shape, #{ dtype: float64 }) * 1.4 + 0.3;
            let signs = if positive { 1 } else { randint(2, shape) * 2 - 1 };
            leaves.push((values * signs).requires_grad_());
        }
        let result = evaluate(f, leaves);
        // Uneven weights tell the output's elements apart.
        let weights = randn_like(result);
        let gradients = autograd::grad(result, leaves, weights, #{ materialize_grads: true });
        for (leaf, at) in leaves {
            assert_close(gradients[at], slopes(f, leaves, leaf, weights), #{ rtol: 1e-5, atol: 1e-7 });
        }
    });
}

fn evaluate(f, leaves) {
    let result = switch leaves.len() {
        1 => call(f, leaves[0]),
        2 => call(f, leaves[0], leaves[1]),
        _ => call(f, leaves[0], leaves[1], leaves[2]),
    };
    if type_of(result) == "array" { cat(result.map(|part| part.reshape(-1))) } else { result }
}

fn slopes(f, leaves, leaf, weights) {
    const STEP = 1e-6;
    let cells = leaf.data.view(-1);
    let found = [];
    for at in 0..cells.len() {
        let value = cells[at].item();
        let sides = [];
        for nudged in [value + STEP, value - STEP] {
            cells[at] = nudged;
            sides.push((evaluate(f, leaves) * weights).sum().item());
        }
        cells[at] = value;
        found.push((sides[0] - sides[1]) / (2 * STEP));
    }
    tensor(found, #{ dtype: float64 }).view(leaf.shape)
}

const ONE = [[2, 3]];
const CUBE = [[2, 3, 2]];
const TWO = [[2, 3], [2, 3]];
const BROADCAST = [[2, 1, 3], [2, 1]];
const THREE = [[2, 3], [3], [2, 1]];

// Elementwise functions, each also in place on a view of a copy.

for name in ["neg", "abs", "sign", "reciprocal", "square", "floor", "ceil", "round", "trunc", "nan_to_num", "exp", "expm1", "sin", "cos", "tanh", "erf", "sigmoid", "relu"] {
    check(name, ONE, Fn(name));
    check(name + "_", ONE, |a| { let copy = a.clone(); call(Fn(name + "_"), copy[":, 1:"]); copy });
}
for name in ["sqrt", "rsqrt", "log", "log1p", "log2", "log10"] {
    check_positive(name, ONE, Fn(name));
    check_positive(name + "_", ONE, |a| call(Fn(name + "_"), a.clone()));
}
for name in ["add", "sub", "mul", "div", "remainder", "fmod", "atan2"] {
    check(name, BROADCAST, Fn(name));
    check(name + "_", [[2, 3], [2]], |a, b| { let copy = a.clone(); call(Fn(name + "_"), copy[":, 1:"], b); copy });
}
check("tan", ONE, |a| (a / 2).tan());
check("silu", ONE, |a| a.silu());
check("gelu", ONE, |a| a.gelu());
check("gelu with tanh", ONE, |a| a.gelu(#{ approximate: "tanh" }));
check("round to decimals", ONE, |a| a.round(#{ decimals: 1 }));
check("add with alpha", TWO, |a, b| a.add(b, #{ alpha: 2.5 }));
check("sub with alpha", TWO, |a, b| a.sub(b, #{ alpha: 2.5 }));
check("numbers on either side", ONE, |a| [2 - a, 2 / a, a / 3, 2 * a + 1, a % 0.7, 1.5 ** a]);
check("rounded div", TWO, |a, b| [a.div(b, #{ rounding_mode: "floor" }), a.div(b, #{ rounding_mode: "trunc" })]);
check_positive("pow", BROADCAST, |a, b| a ** b);
check_positive("pow by a number", ONE, |a| [0, 1, 2, 3, 0.5, -0.5, -1, 2.7].map(|p| a ** p));
check("maximum and minimum", BROADCAST, |a, b| [a.maximum(b), a.minimum(b)]);
check("clamp by numbers", ONE, |a| [a.clamp(-1, 1), a.clamp(#{ min: 0 }), a.clamp(#{ max: 0 })]);
check("clamp by tensors", THREE, |a, b, c| [a.clamp(b, c), a.clamp(#{ min: b }), a.clamp(#{ max: c })]);
check("lerp", THREE, |a, b, c| [a.lerp(b, c), a.lerp(b, 0.3)]);
check("addcmul", THREE, |a, b, c| a.addcmul(b, c, #{ value: 0.7 }));
check("addcdiv", THREE, |a, b, c| a.addcdiv(b, c, #{ value: 0.7 }));
check("where", BROADCAST, |a, b| where(a > 0, a, b));
check("a comparison in place", ONE, |a| a.clone().gt_(0) + a);

// Views.

check("view and reshape", ONE, |a| [a.view(3, 2), a.T.reshape(6), a.flatten(), a.T.ravel(), a.unflatten(1, [1, 3])]);
check("squeeze and unsqueeze", [[1, 3]], |a| [a.squeeze(), a.unsqueeze(1), a.clone().squeeze_(0), a.clone().unsqueeze_(0)]);
check("reorderings", CUBE, |a| [a.permute(2, 0, 1), a.transpose(0, 1), a.mT, a.movedim(0, 2), a[0].t(), a.clone().transpose_(0, 2)]);
check("expand", [[2, 1]], |a| a.expand(3, 2, 2));
check("broadcast_tensors", BROADCAST, |a, b| broadcast_tensors(a, b));
check("narrow, select and diagonal", CUBE, |a| [a.narrow(1, 1, 2), a.select(2, -1), a.diagonal(1, 0, 1)]);
check("unfold", [[6]], |a| a.unfold(0, 3, 2));
check("as_strided", ONE, |a| [a.as_strided([2, 2], [1, 1], 1), a.clone().as_strided_([2], [3], 1)]);
check("splits", ONE, |a| a.split(2, 1) + a.split([1, 1]) + a.chunk(2, 1) + a.tensor_split([1], 1) + a.unbind(1));
check("basic subscripts", CUBE, |a| [a[1], a["..., None, 1:"], a[":, ::2"]]);

// Copies and writes.

check("clone and contiguous", ONE, |a| [a.clone(), a.T.contiguous(), a.to(#{ copy: true })]);
check("copy_", [[2, 3], [3]], |a, b| a.clone().copy_(b));
check("fill_ and zero_", [[2, 3], []], |a, b| { let copy = a.clone(); copy[0].fill_(b); copy["1, 1:"].zero_(); copy });
check("a view taken before its base is written", TWO, |a, b| { let base = a.clone(); let row = base[1]; base.mul_(b); row });
check("cat and stack", TWO, |a, b| [cat([a, b, a], 1), stack([a, b], 2)]);
check("repeat and tile", ONE, |a| [a.repeat(2, 1, 2), a.tile(2)]);
check("repeat_interleave", ONE, |a| [a.repeat_interleave(2, 1), a.repeat_interleave(tensor([0, 3]), 0)]);
check("flip and roll", ONE, |a| [a.flip(0, 1), a.roll(2), a.roll([1, -1], [0, 1])]);
check("triangles", [[3, 3]], |a| [a.tril(), a.triu(1), a.clone().tril_(-1), a.clone().triu_()]);
check("pad", ONE, |a| pad(a, [1, -1, 0, 2], "constant", 3));

// Indexing. The indices hold duplicates, of which the last wins unless they accumulate.

let rows = tensor([1, 0, 1]);
let cells = tensor([[2, 2], [0, 1]]);
let mask = tensor([[true, false, true], [false, true, true]]);
check("advanced subscripts", ONE, |a| [a[rows], a[mask], a[ix(rows, [2, 2, 2])], a[ix(":", cells)]]);
check("index_select, gather and take", ONE, |a| [a.index_select(0, rows), a.gather(1, cells), a.take(cells)]);
check("masked_select", ONE, |a| a.masked_select(mask));
check("assignment", [[2, 3], [3, 3]], |a, b| { let copy = a.clone(); copy[rows] = b; copy[":, 0"] += b["0, 1:"]; copy });
check("index_put", [[2, 3], [3, 3]], |a, b| [a.index_put([rows], b), a.index_put([rows], b, true)]);
check("index_add and index_copy", [[2, 3], [3, 3]], |a, b| [a.index_add(0, rows, b, #{ alpha: 2 }), a.index_copy(0, rows, b)]);
check("index_fill", [[2, 3], []], |a, b| [a.index_fill(1, rows, b), a.index_fill(1, rows, 4)]);
check("scatter", TWO, |a, b| [a.scatter(1, cells, b), a.scatter(1, cells, 4), a.scatter_add(1, cells, b)]);
check("masked_fill", [[2, 3], []], |a, b| [a.masked_fill(mask, b), a.masked_fill(mask, 4)]);
check("masked_scatter", [[2, 3], [5]], |a, b| a.masked_scatter(mask, b));

// Reductions.

for name in ["sum", "mean", "prod", "amax", "amin", "std"] {
    check(name, CUBE, |a| { let f = Fn(name); [call(f, a), call(f, a, 1), call(f, a, #{ dim: -1, keepdim: true })] });
}
check("prod with zeros", [[3, 3]], |a| (a * tensor([[1, 1, 1], [0, 1, 1], [0, 0, 1]])).prod(1));
check("var", CUBE, |a| [a.var(), a.var(1, false), a.var(#{ dim: [0, 2], correction: 2 })]);
check("max and min", CUBE, |a| [a.max(), a.min(), a.max(1).values, a.min(0, true).values]);
check("norm", ONE, |a| [0, 1, 2, 3, 0.5, -2, inf, -inf].map(|p| a.norm(p, 1)));
check("logsumexp", CUBE, |a| a.logsumexp([0, 2]));
check("cumsum", ONE, |a| [a.cumsum(0), a.cumsum(1)]);
check("sort and topk", ONE, |a| [a.sort().values, a.topk(1, 0, false).values]);
check("softmax and log_softmax", ONE, |a| [a.softmax(1), a.log_softmax(0)]);

// Products, layers and losses.

for shapes in [[[3], [3]], [[2, 3], [3]], [[3], [3, 2]], [[2, 3], [3, 2]], [[2, 2, 3], [3]], [[3], [2, 3, 2]], [[2, 2, 3], [3, 2]], [[2, 3], [2, 3, 2]], [[2, 1, 2, 3], [2, 3, 1]]] {
    check(`matmul of ${shapes}`, shapes, |a, b| a @ b);
}
check("bmm", [[2, 2, 3], [2, 3, 1]], |a, b| a.bmm(b));
check("outer", [[2], [3]], |a, b| a.outer(b));
check("addmm", [[2], [2, 3], [3, 2]], |a, b, c| addmm(a, b, c, #{ beta: 0.5, alpha: 2 }));
check("linear", [[2, 2, 3], [2, 3], [2]], |a, b, c| [linear(a, b, c), linear(a[0], b)]);
check("embedding", ONE, |a| embedding(rows, a));
check("layer_norm", [[2, 3], [3], [3]], |a, b, c| [layer_norm(a, [3], b, c), layer_norm(a, [2, 3])]);
for reduction in ["mean", "sum", "none"] {
    check(`mse_loss, ${reduction}`, TWO, |a, b| mse_loss(a, b, #{ reduction: reduction }));
    check(`cross_entropy, ${reduction}`, [[3, 2], [3, 2]], |a, b| {
        let options = #{ reduction: reduction, label_smoothing: 0.1, weight: tensor([0.5, 2.0], #{ dtype: float64 }) };
        [cross_entropy(a, rows, options), cross_entropy(a, rows, #{ ignore_index: 0 }), cross_entropy(a, b.softmax(1), options)]
    });
}
