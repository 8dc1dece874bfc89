"""A running tensh, which tells the generator what each statement has left, so that it needs no shape rules."""

import json
import math
import subprocess
from dataclasses import dataclass
from typing import Self

DESCRIBE = """fn describe(t) {
    if t == () { return "null"; }
    let is_tame = true;
    try { is_tame = t.data.double().norm(inf).item() < 1000.0; } catch {}
    `[${t.shape}, "${t.dtype}", ${t.requires_grad}, ${t.storage().nbytes() / t.itemsize}, ${t.requires_grad && !t._is_view() && t.is_leaf}, ${is_tame}]`
}
"""


@dataclass(frozen=True)
class Tensor:
    name: str
    shape: list[int]
    dtype: str
    requires_grad: bool
    room: int
    """The elements that its storage holds."""
    is_parameter: bool
    """Whether it is a leaf that needs a gradient. Those keep their shape, since PyTorch remembers an old one
    for as long as any graph that used it happens to be alive."""
    is_tame: bool
    """Whether its elements are finite and of moderate size."""

    def __str__(self) -> str:
        return self.name

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def numel(self) -> int:
        return math.prod(self.shape)

    @property
    def is_float(self) -> bool:
        return "float" in self.dtype


class Shell:
    def __init__(self, command: list[str]) -> None:
        pipe = subprocess.PIPE
        self.process = subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=pipe, encoding="utf-8")
        self.ask(DESCRIBE, "0")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.process.communicate()

    def ask(self, code: str, answer: str) -> str:
        assert self.process.stdin and self.process.stdout
        self.process.stdin.write(f"{code}\nprint({answer});\n")
        self.process.stdin.flush()
        line: str = self.process.stdout.readline()
        if not line:
            raise RuntimeError(f"tensh ended at `{code}`: {self.process.communicate()[1]}")
        return line

    def run(self, statement: str, names: list[str], fresh: str = "probe") -> list[Tensor] | None:
        """Defines `fresh`, runs a statement, and describes the variables that hold a tensor, unless it raises."""
        each = ", ".join(f"${{describe({name})}}" for name in names)
        code = f"let {fresh} = (); let seen = 0;\ntry {{ {statement}; seen = `[{each}]`; }} catch {{ seen = `null`; }};"
        seen = json.loads(self.ask(code, "seen"))
        if seen == 0:
            raise RuntimeError(f"tensh cannot run `{statement}`: {self.process.communicate()[1]}")
        if seen is None:
            return None
        return [Tensor(name, *facts) for name, facts in zip(names, seen, strict=True) if facts]
