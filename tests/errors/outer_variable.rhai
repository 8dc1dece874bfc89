// error: unknown_variable at line 3
let scale = 0.5;
fn scaled(t) { t * scale }
scaled(ones(2));
