// warning: syntax at line 4
// error: thrown at line 6
fn share(total, parts) {
    total // parts.len()
}
throw `each gets ${share(6, [1, 2])}`;
