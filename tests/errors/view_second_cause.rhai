// error: shape at line 5
let x = zeros(4, 6, 8);
let every_other = x["::2"];
let left = every_other["..., :4"];
left.view(2, 24);
