// error: syntax at line 2
let t = ones(2)
let u = t + 1;
