// error: shape at line 2
	print("größe 形状"); ones(2).view(3);
