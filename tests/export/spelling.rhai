// Calls, operators and subscripts as Python writes them.
let t = arange(6).view(2, 3);
let picked = t[ix(1.., (), slice((), (), 2), "...")];
let rows = t[[1, 0]];
let grid = t[[[0], [1]]];
t[":, 1:"] += 2;
t[t > 6] = -1;
t.data *= 2;
let mixed = (-2) ** t.abs().clamp(0, 2) - -(t + 1) * 3;
let flipped = !(t == 0);
let total = sum(t, #{ dim: 1, keepdim: true });
add(t, 1, #{ out: mixed });
relu(t, #{ out: mixed });
let chosen = where(flipped, zeros_like(t), t.pad([0, 0]));
let parts = t.split(1);
let best = t.max(1);
let order = t.argsort(0, true);
for row in t { row.len(); }
t.stride(); t.dtype; t.device; t.grad_fn; t.is_same(picked._base); t.storage()[0];
let bytes = frombuffer(blob(2, 7), #{ dtype: int8 });
