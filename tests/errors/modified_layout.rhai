// error: modified_in_place at line 6
let w = ones(2, 2).requires_grad_();
let x = ones(2, 2);
let loss = (x @ w).sum();
x.t_();
loss.backward();
