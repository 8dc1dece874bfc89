// error: storage_bounds at line 7
let buffer = zeros(16);
buffer.storage().resize_(32);

buffer.storage().resize_(8);

buffer.fill_(1);
