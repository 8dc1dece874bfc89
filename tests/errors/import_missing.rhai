// error: file at line 2
import "lib/layer" as layers;
