// error: autograd at line 5
let table = ones(4, 3, #{ requires_grad: true });
let padding = table[0];

padding.zero_();
