// error: overlap at line 3
let m = arange(9.0).view(3, 3);
m += m.T;
