"""The worker for PyTorch or NumPy: `peer.py torch|numpy THREADS`. contenders.py describes its protocol."""

import importlib
import json
import sys
import timeit
from typing import Any

torch = importlib.import_module("torch")
numpy = importlib.import_module("numpy")

SAMPLES = 251


class Peer:
    def __init__(self, library: str) -> None:
        self.library = library
        self.torch_names = vars(torch.nn.functional) | vars(torch) | {"range": range}
        self.names = self.torch_names if library == "torch" else dict(vars(numpy))
        self.names["generator"] = numpy.random.default_rng(0)
        self.timer = timeit.Timer()

    def define(self, name: str, code: str, seed: int) -> None:
        torch.manual_seed(seed)
        value = eval(code, self.torch_names)
        if isinstance(value, torch.Tensor) and self.library == "numpy":
            # A copy in NumPy's own memory, with the same strides.
            whole = torch.empty(0, dtype=value.dtype).set_(value.untyped_storage()).numpy().copy()
            strides = [stride * value.itemsize for stride in value.stride()]
            offset = value.storage_offset() * value.itemsize
            self.names[name] = numpy.ndarray(value.shape, whole.dtype, whole, offset, strides)
        elif isinstance(value, torch.dtype) and self.library == "numpy":
            self.torch_names[name], self.names[name] = value, getattr(numpy, code)
        else:
            self.torch_names[name] = self.names[name] = value

    def prepare(self, code: str, copies: int) -> dict[str, Any]:
        *statements, result = code.splitlines()
        self.timer = timeit.Timer("\n".join([code] * copies), globals=self.names)
        torch.manual_seed(0)
        made: dict[str, Any] = {}
        exec("\n".join(statements), self.names, made)  # noqa: S102 (the code is from workloads.toml)
        value = eval(result, self.names, made)
        array = value.detach().double().numpy() if isinstance(value, torch.Tensor) else numpy.asarray(value)
        flat = array.reshape(-1)
        places = numpy.arange(SAMPLES) * (flat.size - 1) // (SAMPLES - 1)
        return {
            "shape": array.shape,
            "samples": flat[places].astype(float).tolist(),
            "magnitude": float(abs(flat.astype(float)).sum()),
        }

    def time(self, loops: int, repeats: int) -> float:
        return min(self.timer.repeat(repeats, loops))


def main() -> None:
    torch.set_num_threads(int(sys.argv[2]))
    numpy.seterr(all="ignore")
    peer = Peer(sys.argv[1])
    for line in sys.stdin:
        request = json.loads(line)
        print(json.dumps(getattr(peer, request.pop("do"))(**request)), flush=True)


if __name__ == "__main__":
    main()
