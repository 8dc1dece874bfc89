// error: assertion at line 4
let weight = ones(2, 3);
let backup = weight.detach();
assert_no_alias(weight, backup);
