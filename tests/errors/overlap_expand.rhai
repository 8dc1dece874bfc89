// error: overlap at line 5
let bias = zeros(3);
let batch = bias.expand(2, 3);
let noise = ones(2, 3);
batch += noise;
