// error: index at line 3
import "lib/layers" as layers;
layers::apply(|| ones(2)[5]);
