// error: assertion at line 4
let grid = arange(6).view(2, 3);
let flat = grid.t().reshape(-1);
assert_alias(grid, flat);
