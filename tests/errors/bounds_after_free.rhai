// error: storage_bounds at line 9
let flat = arange(12.0);
let weight = flat[4..].view(2, 4);

// Free the shard between uses.
flat.storage().resize_(0);

let x = ones(3, 2);
let y = x @ weight;
