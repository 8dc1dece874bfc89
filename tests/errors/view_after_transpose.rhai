// error: shape at line 5
let heads = zeros(2, 4, 5, 8);
let tokens = heads.transpose(1, 2);
let batch = tokens[..1];
let merged = batch.view(1, 5, 32);
