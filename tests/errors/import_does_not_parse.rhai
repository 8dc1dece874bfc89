// error: syntax at line 2
import "lib/broken" as broken;
