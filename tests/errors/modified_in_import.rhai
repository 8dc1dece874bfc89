// error: modified_in_place at line 9
import "lib/optimizer" as optimizer;

let w = ones(3).requires_grad_();
let loss = w.square().sum();
let penalty = (w * w).sum();
loss.backward();
optimizer::step(w, 0.1);
penalty.backward();
