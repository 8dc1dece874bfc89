fn split_heads(x, heads) {
    x.view(x.size(0), heads, -1)
}

fn apply(body) { body.call() }
