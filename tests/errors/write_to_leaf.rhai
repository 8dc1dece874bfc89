// error: autograd at line 5
let w = ones(3).requires_grad_();
w.square().sum().backward();

w -= 0.1 * w.grad;
