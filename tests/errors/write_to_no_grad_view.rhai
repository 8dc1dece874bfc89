// error: autograd at line 6
let w = ones(2, 3).requires_grad_();
let hidden = w * 2;
let row = no_grad(|| hidden[0]);

row.mul_(3);
