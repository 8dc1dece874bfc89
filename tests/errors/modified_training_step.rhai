// error: modified_in_place at line 36
manual_seed(0);
let x = randn(16, 8);
let target = randint(0, 4, [16]);

let w1 = randn(8, 32).mul_(0.1).requires_grad_();
let b1 = zeros(32).requires_grad_();
let w2 = randn(32, 32).mul_(0.1).requires_grad_();
let w3 = randn(32, 4).mul_(0.1).requires_grad_();

let hidden = tanh(x @ w1 + b1);
let heads = hidden.view(16, 4, 8);
let first_head = heads.select(1, 0);

// Switch one head off, to see what it contributes.
let scale = 0.0;
first_head.mul_(scale);

let mixed = hidden @ w2;
let gated = gelu(mixed);
let residual = gated + hidden;
let centred = residual - residual.mean(#{ dim: 1, keepdim: true });
let spread = centred.square().mean(#{ dim: 1, keepdim: true });
let normal = centred / (spread + 1e-5).sqrt();

let logits = normal @ w3;
let loss = cross_entropy(logits, target);

let decay = 0.0;
for w in [w1, w2, w3] {
    decay = w.square().sum() + decay;
}
let total = loss + 1e-4 * decay;

let parameters = [w1, b1, w2, w3];
total.backward();
no_grad(|| {
    for p in parameters { p.sub_(0.1 * p.grad); }
});
print(total.item());
