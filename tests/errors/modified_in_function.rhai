// error: modified_in_place at line 12
fn clip(t) {
    let flat = t.view(-1);
    flat.clamp_(-1, 1);
    t
}

let w = ones(2, 3).requires_grad_();
let activation = (w * 2).exp();
let loss = activation.sum();
print(clip(activation).shape);
loss.backward();
