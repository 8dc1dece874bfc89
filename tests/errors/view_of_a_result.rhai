// error: shape at line 4
let x = ones(2, 3);
let doubled = x.t() * 2;
doubled.view(-1);
