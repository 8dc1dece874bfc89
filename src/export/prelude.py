"""What exported programs are written with. Each gets the imports and definitions that it uses."""

import json
import sys
import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache
from importlib import import_module
from math import inf, isfinite, isnan, nan, prod  # noqa: F401
from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F  # noqa: F401


def flat(values: Any) -> list[Any]:
    return [x for item in values for x in flat(item)] if isinstance(values, list | tuple) else [values]


def expect(got: Any, want: Any, tol: float = 0.0) -> None:
    """`...` matches anything. `tol` is a share of the largest wanted magnitude, or of 1."""
    slack = tol and tol * max([1.0] + [abs(x) for x in flat(want) if x is not ... and isfinite(x)])

    def agree(a: Any, b: Any) -> bool:
        if isinstance(b, list):
            return isinstance(a, list | tuple) and len(a) == len(b) and all(map(agree, a, b))
        return (
            b is ... or a == b or (isinstance(b, float) and (isnan(a) if isnan(b) else abs(a - b) <= slack))
        )

    assert agree(got, want), f"PyTorch has {got}, but tensh had {want}"


def is_alias_of(a: Any, b: Any) -> bool:
    first, second = (x.untyped_storage() if isinstance(x, torch.Tensor) else x for x in (a, b))
    return bool(first._cdata == second._cdata)


def check(
    t: Any, dtype: Any, shape: list[int], values: Any = ..., tol: float = 0.0, every: int = 1, **facts: Any
) -> None:
    """Asserts what tensh saw of a tensor. `values` may be one for all, or every so many of a large tensor."""
    expect([t.dtype, t.shape, t.requires_grad], [dtype, shape, facts.pop("requires_grad", False)])
    for name, want in facts.items():
        if name == "same_as":
            assert t is want, "PyTorch made another tensor, but tensh did not"
        elif name in ("alias_of", "apart_from"):
            expect(["alias", is_alias_of(t, want)], ["alias", name == "alias_of"])
        else:
            ask = {
                "stride": t.stride,
                "offset": t.storage_offset,
                "nbytes": t.untyped_storage().nbytes,
                "version": lambda: t._version,
                "is_leaf": lambda: t.is_leaf,
            }
            expect([name, ask[name]()], [name, want])
    if values is ...:
        return
    if every == 1:
        got = flat(t.data.tolist())
    else:
        steps = [(prod(shape[dim + 1 :]), size) for dim, size in enumerate(shape)]
        got = [
            t.data[tuple(at // step % size for step, size in steps)].item()
            for at in range(0, t.numel(), every)
        ]
    listed = flat(values) if isinstance(values, list) else [values] * len(got)
    known = [g if w is ... else w for g, w in zip(got, listed, strict=True)]
    want = torch.tensor(known, dtype=dtype, device="cpu")
    expect(got, want.tolist(), tol)
    if tol and every == 1:
        # Going on from tensh's last digits keeps rounding from piling up. Repeated elements refuse that.
        want = want.view(shape).to(t.device)
        with suppress(RuntimeError):
            t.data.copy_(torch.where(want.isnan(), t.data, want))


def bytes_of(storage: Any) -> Any:
    return torch.empty(0, dtype=torch.uint8, device=storage.device).set_(storage)


def adopt(t: Any, values: Any) -> None:
    """Gives a tensor the values that it had in tensh, unseen by autograd and the version counter."""
    t.data.copy_(torch.tensor(values, dtype=t.dtype, device="cpu").view(t.shape))


@contextmanager
def raises(code: str, restore: Sequence[Any] = (), grads: Sequence[Any] = ()) -> Iterator[None]:
    """Asserts that the call fails. What PyTorch has changed by then is put back, as tensh changes nothing."""
    saved = [(t, t.data, t.untyped_storage().clone()) for t in restore]
    saved_grads, generator = [(t, t.grad) for t in grads], torch.get_rng_state()
    for t in grads:
        t.grad = None
    try:
        yield
    except (RuntimeError, IndexError, ValueError, TypeError, ArithmeticError, AssertionError):
        pass
    else:
        raise AssertionError(f"PyTorch raised nothing, but tensh raised `{code}`")
    for t, data, contents in saved:
        if not t.is_set_to(data):
            t.data = data
        if t.untyped_storage().nbytes() != contents.nbytes():
            t.untyped_storage().resize_(contents.nbytes())
        bytes_of(t.untyped_storage()).copy_(bytes_of(contents))
    for t, grad in saved_grads:
        t.grad = grad
    torch.set_rng_state(generator)


@contextmanager
def room_for(t: Any, nbytes: int) -> Iterator[None]:
    """Lends bytes to a storage that has shrunk. PyTorch checks bounds when a view is made, and tensh on use."""
    storage, before = t.untyped_storage(), t.untyped_storage().nbytes()
    storage.resize_(nbytes)
    yield
    storage.resize_(before)


def in_step(source: Any, destination: Any) -> Any:
    """The same elements. PyTorch sees an overlap unless even the strides that address nothing agree."""
    return source.as_strided(destination.shape, destination.stride())


def draw(function: Callable[..., Any], *args: Any, **options: Any) -> Any:
    """Calls a random function. tensh draws the CPU's numbers on every device."""
    result = function(*args, **options)
    if result.device.type != "cpu":
        host = [x.detach().cpu() if isinstance(x, torch.Tensor) else x for x in args]
        if not function.__name__.endswith("_"):
            options = {**options, "device": "cpu", "dtype": result.dtype}
            options.pop("out", None)
        result.data.copy_(function(*host, **options).detach())
    return result


def store(out: Any, result: Any) -> Any:
    """The keyword `out`, for a function that has none in PyTorch."""
    return torch.mul(result, True, out=out)


def grad_fn(t: Any) -> str | None:
    return None if t.grad_fn is None else type(t.grad_fn).__name__


def resize_strided(t: Any, size: list[int], stride: list[int]) -> Any:
    """ATen's `resize_impl_` with strides."""
    if [list(t.shape), list(t.stride())] == [size, stride] or t.requires_grad:
        return t.resize_(t.shape)
    return t.set_(t.untyped_storage(), t.storage_offset(), size, stride)


def new_storage(nbytes: int, device: Any = "cpu", resizable: bool = True, pin_memory: bool = False) -> Any:
    """Always resizable: refusals to resize are not asserted."""
    return torch.empty(nbytes, dtype=torch.uint8, device=device, pin_memory=pin_memory).untyped_storage()


@cache
def load(path: str, nth: int) -> Any:
    """What the script's `nth` call of `load` gave."""
    if path.endswith(".json"):
        shards = set(json.loads(Path(path).read_bytes())["weight_map"].values())
        return {key: t for shard in shards for key, t in load(str(Path(path).parent / shard), nth).items()}
    if path.endswith(".safetensors"):
        return import_module("safetensors.torch").load_file(path)
    if not path.endswith((".npy", ".npz")):
        return torch.load(path, map_location="cpu", weights_only=True)
    found = import_module("numpy").load(path)
    return torch.tensor(found) if path.endswith(".npy") else {key: torch.tensor(found[key]) for key in found}


FAILED: list[str] = []


@contextmanager
def test(name: str) -> Iterator[None]:
    """A test that fails is reported, and the rest still run."""
    try:
        yield
    except Exception:  # noqa: BLE001
        FAILED.append(name)
        print(f"FAIL {name!r}\n{traceback.format_exc()}", file=sys.stderr)
