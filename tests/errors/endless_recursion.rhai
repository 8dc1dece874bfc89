// error: limit at line 2
fn depth(n) { depth(n + 1) + 1 }
depth(0);
