// error: shape at line 2
import "lib/layers" as layers;
layers::split_heads(ones(2, 10), 3);
