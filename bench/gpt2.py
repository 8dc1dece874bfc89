"""scripts/gpt2.rhai in eager PyTorch: `gpt2.py MODEL COUNT ID...`.

Prints the seconds taken by all tokens but the first, and then the tokens.
"""

import importlib
import sys
import time
from typing import Any

torch = importlib.import_module("torch")
functional = torch.nn.functional

HEAD_SIZE = 64


class Model:
    def __init__(self, path: str, positions: int) -> None:
        tensors = importlib.import_module("safetensors.torch").load_file(path)
        self.weights = {name.removeprefix("transformer."): tensor for name, tensor in tensors.items()}
        self.heads = self.weights["wpe.weight"].size(1) // HEAD_SIZE
        blocks = sum(name.endswith("ln_1.weight") for name in self.weights)
        self.caches = [torch.empty(2, 1, self.heads, positions, HEAD_SIZE) for _ in range(blocks)]
        self.past = 0

    def norm(self, name: str, x: Any) -> Any:
        return functional.layer_norm(
            x, x.shape[-1:], self.weights[f"{name}.weight"], self.weights[f"{name}.bias"]
        )

    def linear(self, name: str, x: Any) -> Any:
        return torch.addmm(self.weights[f"{name}.bias"], x, self.weights[f"{name}.weight"])

    def next_token(self, ids: list[int]) -> int:
        count, end = len(ids), self.past + len(ids)
        x = self.weights["wte.weight"][torch.tensor(ids)] + self.weights["wpe.weight"][self.past : end]
        for layer, cache in enumerate(self.caches):
            qkv = self.linear(f"h.{layer}.attn.c_attn", self.norm(f"h.{layer}.ln_1", x))
            qkv = qkv.view(1, count, 3, self.heads, HEAD_SIZE).permute(2, 0, 3, 1, 4)
            cache[..., self.past : end, :] = qkv[1:]
            keys, values = cache[..., :end, :]
            mixed = functional.scaled_dot_product_attention(qkv[0], keys, values, is_causal=count > 1)
            x += self.linear(f"h.{layer}.attn.c_proj", mixed.transpose(1, 2).reshape(count, -1))
            hidden = self.linear(f"h.{layer}.mlp.c_fc", self.norm(f"h.{layer}.ln_2", x))
            x += self.linear(f"h.{layer}.mlp.c_proj", functional.gelu(hidden, approximate="tanh"))
        self.past = end
        return int(self.weights["wte.weight"].mv(self.norm("ln_f", x[-1])).argmax())


def main() -> None:
    count, ids = int(sys.argv[2]), list(map(int, sys.argv[3:]))
    with torch.inference_mode():
        model = Model(sys.argv[1], len(ids) + count)
        generated = [model.next_token(ids)]
        started = time.perf_counter()
        while len(generated) < count:
            generated.append(model.next_token(generated[-1:]))
    print(time.perf_counter() - started)
    print(generated)


if __name__ == "__main__":
    main()
