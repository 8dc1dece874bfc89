// error: file at line 1
import "lib/cycle";
