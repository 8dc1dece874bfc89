"""Seeded random tensh programs: views, subscripts, writes through views, re-pointing, gradients and mistakes."""

import math
import random
import re
from collections.abc import Callable, Sequence
from typing import TypeVar

from shell import Shell, Tensor

T = TypeVar("T")

FLOATS = ["float32", "float32", "float64", "float64", "float16", "bfloat16"]
INTEGERS = ["int64", "int64", "int32", "int16", "int8", "uint8", "bool"]
FORMATS = ["contiguous_format", "preserve_format", "channels_last"]
MAX_ELEMENTS = 120
MAX_VARIABLES = 10
MISTAKES = 0.04

# How often each kind of statement comes, in each kind of program.
STEPS = ["create", "view", "copy", "compute", "write", "reshape_", "repoint", "track", "backward", "ask"]
MIXES: dict[str, list[float]] = {
    "views": [1, 8, 3, 3, 6, 2, 0, 0, 0, 1],
    "storage": [1, 5, 1, 1, 4, 1, 6, 0, 0, 1],
    "autograd": [1, 6, 2, 5, 6, 0.5, 0, 2, 3, 1],
    "everything": [1, 6, 2, 4, 5, 1, 2, 2, 2, 1],
}


def keywords(**options: object) -> str:
    return "#{ " + ", ".join(f"{key}: {value}" for key, value in options.items()) + " }"


class Generator:
    def __init__(self, shell: Shell, seed: int) -> None:
        self.shell, self.random = shell, random.Random(seed)
        self.mix = self.one(*MIXES)
        self.has_gradients = self.mix in ("autograd", "everything")
        self.tensors: list[Tensor] = []
        self.lines: list[str] = []

    def one(self, *choices: T) -> T:
        return self.random.choice(choices)

    def build(self, *choices: Callable[[], str]) -> str:
        return self.one(*choices)()

    def chance(self, probability: float) -> bool:
        return self.random.random() < probability

    def flag(self) -> str:
        return self.one("true", "false")

    def between(self, least: int, greatest: int) -> int:
        """Now and then just outside."""
        if self.chance(MISTAKES) or greatest < least:
            return self.one(least - 1, greatest + 1)
        return self.random.randint(least, greatest)

    def dim(self, t: Tensor) -> int:
        return self.between(-max(t.ndim, 1), max(t.ndim, 1) - 1)

    def axis(self, t: Tensor) -> tuple[int, int]:
        dim = self.dim(t)
        return dim, t.shape[dim] if -t.ndim <= dim < t.ndim else 1

    def shape(self) -> list[int]:
        sizes = [0] + [1] * 6 + [2] * 10 + [3] * 8 + [4] * 4
        shape = self.random.choices(sizes, k=self.one(0, 1, 1, 2, 2, 2, 3, 3, 4))
        return shape if math.prod(shape) <= MAX_ELEMENTS // 2 else shape[1:]

    def regrouped(self, t: Tensor) -> list[int]:
        shape, rest = [], t.numel
        for _ in range(self.one(0, 1, 1, 2, 3)):
            shape.append(self.one(*[n for n in range(1, 9) if rest % n == 0]))
            rest //= shape[-1]
        shape.append(self.one(rest, -1) if not self.chance(MISTAKES) else rest + 1)
        return self.random.sample(shape, len(shape))

    def dtype(self) -> str:
        if self.has_gradients and self.chance(0.85):
            return self.one("float64", "float64", "float32")
        return self.one(*FLOATS, *INTEGERS)

    def number(self, dtype: str = "") -> str:
        if dtype == "bool":
            return self.flag()
        if "float" in dtype or (not dtype and self.chance(0.4)):
            return str(self.random.randint(-12, 12) / 4)
        return str(self.random.randint(0 if dtype == "uint8" else -4, 6))

    def literal(self, shape: Sequence[int], dtype: str, element: Callable[[], str] | None = None) -> str:
        def nest(rest: Sequence[int]) -> str:
            if rest:
                return "[" + ", ".join(nest(rest[1:]) for _ in range(rest[0])) + "]"
            return element() if element else self.number(dtype)

        if 0 in shape:
            return f"zeros({list(shape)}, {keywords(dtype=dtype)})"
        return f"tensor({nest(shape)}, {keywords(dtype=dtype)})"

    def positions(self, shape: Sequence[int], size: int, least: int = 0) -> str:
        return self.literal(shape, "int64", lambda: str(self.between(least, size - 1)))

    def pick(self, wanted: Callable[[Tensor], bool] = lambda _: True) -> Tensor:
        """Mostly a recent one."""
        fitting = [t for t in self.tensors if wanted(t)] or self.tensors
        return self.random.choices(fitting, [at + 2 for at in range(len(fitting))])[0]

    def partner(self, t: Tensor, sizes: Sequence[int] | None = None, broadcasts: bool = True) -> str:
        """A tensor that goes with `t`: a variable if one fits, which may well be its alias."""
        shape = t.shape if sizes is None else sizes

        def fits(other: Tensor) -> bool:
            pairs = zip(reversed(other.shape), reversed(shape), strict=False)
            expands = other.ndim <= len(shape) and all(own in (1, size) for own, size in pairs)
            return other.is_tame and (expands if broadcasts else other.shape == list(shape))

        if self.chance(MISTAKES) or (any(map(fits, self.tensors)) and self.chance(0.7)):
            return self.pick(fits).name
        if broadcasts and self.chance(0.3):
            shape = [self.one(size, size, 1) for size in shape[self.random.randint(0, len(shape)) :]]
        made = self.literal(shape, t.dtype if self.chance(0.85) else self.dtype())
        return made + (".requires_grad_()" if self.has_gradients and t.is_float and self.chance(0.2) else "")

    def operand(self, t: Tensor) -> str:
        return self.number(self.one(t.dtype, t.dtype, "")) if self.chance(0.35) else self.partner(t)

    def subscript(self, t: Tensor, advanced: float) -> str:
        def bound(size: int) -> object:
            return self.one("()", self.random.randint(-size - 1, size + 1))

        def part(size: int) -> str:
            if self.chance(advanced):
                return self.build(
                    lambda: self.positions(self.one([1], [2], [2], [2, 1], [], [0]), size, -size),
                    lambda: str([self.between(-size, size - 1) for _ in range(2)]),
                    lambda: self.literal([size], "bool"),
                )
            return self.build(
                lambda: str(self.between(-size, size - 1)),
                lambda: f"slice({bound(size)}, {bound(size)}, {self.between(1, 3)})",
                lambda: f"{self.random.randint(0, size // 2)}..{self.random.randint((size + 1) // 2, size)}",
                lambda: self.one('":"', '"::2"', '"1:"'),
            )

        if self.chance(advanced / 3):
            return self.literal(t.shape[: self.random.randint(min(t.ndim, 1), t.ndim)], "bool")
        count = self.random.randint(min(t.ndim, 1), t.ndim)
        from_end = self.chance(0.2) or count == 0
        parts = ['"..."'] * from_end + [
            part(size) for size in (t.shape[t.ndim - count :] if from_end else t.shape[:count])
        ]
        if self.chance(0.2):
            parts.insert(
                self.random.randint(0, len(parts)), self.flag() if self.chance(advanced / 2) else "()"
            )
        return f"ix({', '.join(parts[:8])})"

    def strided(self, t: Tensor) -> tuple[list[int], list[int], int]:
        shape = self.shape()[:3]
        strides = [self.random.randint(0, 4) for _ in shape]
        reach = sum((size - 1) * stride for size, stride in zip(shape, strides, strict=True))
        return shape, strides, self.random.randint(0, max(t.room - reach - 1, 0))

    def create(self) -> str:
        shape, dtype = self.shape(), self.dtype()
        options = keywords(dtype=dtype)
        made = self.build(
            *[lambda: self.literal(shape, dtype)] * 6,
            lambda: f"arange({math.prod(shape)}).to({dtype}).reshape({shape}).clone()",
            lambda: f"{self.one('zeros', 'ones', 'empty')}({shape}, {options})",
            lambda: f"{self.literal(shape[::-1], dtype)}.permute({list(range(len(shape)))[::-1]}).clone()",
            lambda: f"randint(0, 2, {shape}, {options})",
        )
        return made + (
            ".requires_grad_()" if self.has_gradients and "float" in dtype and self.chance(0.7) else ""
        )

    def view_of(self, t: Tensor) -> str:
        dim, size = self.axis(t)
        start = self.random.randint(0, size)
        wider = [2] * self.chance(0.3) + [self.one(-1, 3) if size == 1 else size for size in t.shape]
        return self.build(
            *[lambda: f"{t}[{self.subscript(t, 0)}]"] * 5,
            *[lambda: f"{t}.{self.one('view', 'reshape')}({self.regrouped(t)})"] * 2,
            lambda: f"{t}.{self.one('transpose', 'movedim')}({dim}, {self.dim(t)})",
            lambda: f"{t}.permute({self.random.sample(range(t.ndim), t.ndim)})",
            lambda: f"{t}.{self.one('t()', 'mT', 'T', 'flatten()', 'ravel()', 'squeeze()')}",
            lambda: f"{t}.{self.one('squeeze', 'unsqueeze', 'flatten')}({dim})",
            lambda: f"{t}.unflatten({dim}, {self.one([1, size], [-1, 1], [2, -1])})",
            lambda: f"{t}.expand({wider})",
            lambda: f"{t}.narrow({dim}, {start}, {self.between(0, size - start)})",
            lambda: f"{t}.select({dim}, {self.between(-size, size - 1)})",
            lambda: f"{t}.diagonal({self.one(0, 0, 1, -1)}, {dim}, {self.dim(t)})",
            lambda: f"{t}.unfold({dim}, {self.between(1, size)}, {self.between(1, 2)})",
            lambda: "{}.as_strided({}, {}, {})".format(t, *self.strided(t)),
            lambda: (
                f"{t}.{self.one('split', 'chunk', 'tensor_split')}({self.between(1, 3)}, {dim})[{self.one(0, -1)}]"
            ),
            lambda: f"{t}.unbind({dim}).get({self.one(0, -1)})",
            lambda: f"{t}.{self.one('detach()', 'data', '_base')}",
        )

    def view(self) -> str:
        t = self.pick()
        if not t.is_float and t.dtype != "bool" and self.chance(0.1):
            return f"{t}.view({self.one(*INTEGERS[:-1])})"
        return self.view_of(t)

    def copy(self) -> str:
        t = self.pick(lambda t: t.is_tame)
        dim, size = self.axis(t)
        layout = keywords(memory_format=self.one(*FORMATS[: 2 + (t.ndim == 4)]))
        return self.build(
            *[lambda: f"{t}[{self.subscript(t, 0.5)}]"] * 4,
            lambda: (
                f"{t}.{self.one('clone', 'contiguous', 'zeros_like', 'ones_like')}({self.one('', layout)})"
            ),
            lambda: f"{t}.to({self.dtype()}{self.one('', ', ' + layout)})",
            lambda: f"{self.one('cat', 'stack')}([{t}, {self.partner(t, broadcasts=False)}], {dim})",
            lambda: f"{t}.{self.one(f'flip({dim})', f'roll(1, {dim})', 'tril()', 'triu(1)', 'pad([1, 0])')}",
            lambda: f"{t}.repeat({[self.one(1, 1, 2) for _ in t.shape]})",
            lambda: f"{t}.index_select({dim}, {self.positions([2], size)})",
            lambda: f"{t}.gather({dim}, {self.positions(t.shape, size)})",
            lambda: f"{t}.masked_select({self.literal(t.shape, 'bool')})",
            lambda: self.indexed_write(t, ""),
        )

    def compute(self) -> str:
        t = self.pick(lambda t: t.is_tame and (t.requires_grad or self.chance(0.5)))
        dim, size = self.axis(t)
        if not t.is_tame:
            return f"{t}.isnan()"
        return self.build(
            *[lambda: f"{t} {self.one('+', '-', '*', '*')} {self.operand(t)}"] * 4,
            lambda: f"({self.number()}) {self.one('+', '-', '*')} {t}",
            lambda: f"{t} {self.one('/', '%', '**', '>', '==')} {self.one(2, 2.0, 3)}",
            *[lambda: f"{t}.{self.unary()}()"] * 3,
            lambda: f"{t}.{self.one('maximum', 'minimum', 'lt')}({self.partner(t)})",
            lambda: f"where({self.literal(t.shape[-1:], 'bool')}, {t}, {self.operand(t)})",
            lambda: f"{t}.{self.one('sum', 'mean', 'amax', 'argmin', 'logsumexp')}({dim}, {self.flag()})",
            lambda: f"{t}.{self.one('cumsum', 'softmax', 'log_softmax')}({dim})",
            lambda: f"{t}.{self.one('max', 'min', 'sort')}({dim}).{self.one('values', 'values', 'indices')}",
            lambda: f"{t}.topk({self.between(0, size)}, {dim}).values",
            lambda: f"{t} @ {self.partner(t, t.shape[-1:] + self.one([], [2]), broadcasts=False)}",
        )

    def unary(self) -> str:
        return self.one("neg", "abs", "relu", "square", "sigmoid", "tanh", "sin", "exp", "floor", "sign")

    def indexed_write(self, t: Tensor, suffix: str) -> str:
        dim, size = self.axis(t)
        slices = [2 if at == dim % t.ndim else own for at, own in enumerate(t.shape)] or [2]
        index, mask = self.positions([2], size), self.literal(t.shape, "bool")
        source, alike = self.partner(t, slices, broadcasts=False), self.partner(t, broadcasts=False)
        rows = self.positions([2], t.shape[0] if t.shape else 1)
        name, arguments = self.one(
            (self.one("index_add", "index_copy"), f"{dim}, {index}, {source}"),
            ("index_fill", f"{dim}, {index}, {self.number(t.dtype)}"),
            (self.one("scatter", "scatter_add"), f"{dim}, {self.positions(t.shape, size)}, {alike}"),
            ("masked_fill", f"{mask}, {self.one(self.number(t.dtype), self.partner(t, []))}"),
            ("masked_scatter", f"{mask}, {alike}"),
            ("index_put", f"[{rows}], {self.partner(t, [2, *t.shape[1:]])}, {self.flag()}"),
        )
        return f"{t}.{name}{suffix}({arguments})"

    def assign(self, t: Tensor) -> str:
        target = f"{t}[{self.subscript(t, self.one(0, 0, 0.5))}]"
        part = self.shell.run(f"probe = {t}.data{target[len(t.name) :]}", ["probe"])
        value = self.operand(part[0] if part else t)
        return f"{target} {self.one('=', '=', '=', '+=', '*=')} {value}"

    def write(self) -> str:
        t = self.pick(lambda t: t.is_tame)
        if not t.is_tame:
            return f"{t}.zero_()"
        out = keywords(out=self.pick(lambda other: other.shape == t.shape))
        return self.build(
            *[lambda: self.assign(t)] * 5,
            *[lambda: f"{t}.{self.one('add_', 'sub_', 'mul_')}({self.operand(t)})"] * 3,
            *[lambda: f"{t}.{self.unary()}_()"] * 2,
            *[lambda: f"{t}.copy_({self.partner(t)})"] * 2,
            *[lambda: self.indexed_write(t, "_")] * 2,
            lambda: f"{t} {self.one('+=', '-=', '*=')} {self.operand(t)}",
            lambda: (
                f"{t}.{self.one('zero_()', f'fill_({self.number(t.dtype)})', f'fill_({self.partner(t, [])})')}"
            ),
            lambda: f"{t}.{self.one('clamp_(0, 2)', 'div_(2)', 'tril_()', 'pow_(2)', 'uniform_()')}",
            lambda: f"{t}.addcmul_({self.partner(t)}, {self.partner(t)})",
            lambda: f"{self.view_of(t)}?.{self.one('zero_()', 'add_(1)', 'mul_(2)', 'neg_()')}",
            lambda: f"{self.one('add', 'mul', 'maximum')}({t}, {self.partner(t)}, {out})",
            lambda: f"{t}.data {self.one('+=', '*=')} {self.number(t.dtype)}",
        )

    def reshape_(self) -> str:
        t = self.pick()
        if t.is_parameter:
            return f"{t}.t_().t_()"
        return self.build(
            lambda: f"{t}.{self.one('squeeze_', 'unsqueeze_')}({self.dim(t)})",
            lambda: f"{t}.transpose_({self.dim(t)}, {self.dim(t)})",
            lambda: f"{t}.{self.one('t_', 'squeeze_')}()",
            lambda: "{}.as_strided_({}, {}, {})".format(t, *self.strided(t)),
        )

    def repoint(self) -> str:
        t = self.pick(lambda t: not t.requires_grad or self.chance(0.3))
        other = self.pick(lambda other: other.dtype == t.dtype)
        if t.is_parameter:
            return self.one(f"{t}.data = {self.literal(t.shape, t.dtype)}", f"{t}.resize_({self.shape()})")
        shape, strides, offset = self.strided(other)
        source = other if other.dtype == t.dtype else t
        return self.build(
            *[lambda: f"{t}.resize_({self.one(self.shape(), self.shape(), t.shape)})"] * 3,
            lambda: f"{t}.resize_({self.shape()}, {keywords(memory_format=self.one(*FORMATS))})",
            lambda: f"{t}.resize_({shape}, {strides})" if not t.requires_grad else f"{t}.resize_as_({t})",
            lambda: f"{t}.resize_as_({self.pick()})",
            lambda: f"{t}.set_({self.one('', other.name, f'{source}.storage()')})",
            lambda: f"{t}.set_({source}.storage(), {offset}, {shape}, {strides})",
            lambda: (
                f"{t}.storage().resize_({self.one(0, t.room // 2, t.room + 2, t.room + 9)} * {t}.itemsize)"
            ),
            lambda: f"{t}.storage().resize_({max(t.room, 24)} * {t}.itemsize)",
            lambda: f"{t}.data = {other}",
        )

    def track(self) -> str:
        t = self.pick(lambda t: t.is_float)
        return self.build(
            *[lambda: f"{t}.requires_grad_({self.one('true', 'true', 'false')})"] * 2,
            *[lambda: f"{t}.retain_grad()"] * 2,
            lambda: f"{t}.detach_()",
            lambda: f"{t}.grad = {self.one('()', self.literal(t.shape, t.dtype))}",
            lambda: f"{t}.grad?.{self.one('zero_()', 'mul_(2)')}",
        )

    def backward(self) -> str:
        def weighted() -> str:
            t = self.pick(lambda t: t.requires_grad and t.is_tame)
            return f"({t} * {self.literal(t.shape, t.dtype)}).sum()"

        t, other = self.pick(lambda t: t.requires_grad and t.is_tame), self.pick(lambda t: t.requires_grad)
        keep, start = keywords(retain_graph=self.one("true", "true", "false")), self.literal(t.shape, t.dtype)
        return self.build(
            *[lambda: f"({weighted()} + {weighted()}).backward({keep})"] * 3,
            *[lambda: f"{t}.backward({start}, {keep})"] * 2,
            lambda: f"{t}.backward({start}, {keywords(retain_graph='true', inputs=f'[{other}]')})",
            lambda: (
                f"autograd::grad({weighted()}, {other}, {keywords(retain_graph='true', allow_unused=self.flag())})"
            ),
        )

    def ask(self) -> str:
        t, other = self.pick(), self.pick()
        return self.one(
            f"{t}.tolist()",
            f"{t}.is_leaf",
            f"{t}.is_leaf",
            f"{t}.grad",
            f"{t}._is_view()",
            f"{t}.is_contiguous()",
            f"{t}.is_alias_of({other})",
            f"assert_layout({t}, #{{}})",
        )

    def step(self, kind: str) -> None:
        """Adds a statement. It has run in the shell, so the tensors are known as it left them."""
        code: str = getattr(self, kind)()
        name = f"t{len(self.lines)}" if kind in ("create", "view", "copy", "compute") else ""
        if self.has_gradients and self.chance(0.25 if kind in ("write", "reshape_", "repoint") else 0.06):
            code = f"no_grad(|| {{ {code}{'' if name else ';'} }})"
        changed = (
            [name]
            if name
            else [t.name for t in self.tensors if kind == "repoint" or t.name in re.findall(r"t\d+", code)]
        )
        seen = self.shell.run(f"{name} = {code}" if name else code, changed, name or "probe")
        if seen is None:
            self.lines.append(f"try {{ {code}; }} catch {{}}")
            return
        self.lines.append(f"let {name} = {code};" if name else f"{code};")
        latest = {t.name: t for t in self.tensors + seen}
        self.tensors = [t for t in latest.values() if t.numel <= MAX_ELEMENTS][-MAX_VARIABLES:]


def program(shell: Shell, seed: int) -> str:
    """One `test`."""
    generator = Generator(shell, seed)
    shell.ask(f"manual_seed({seed});", "0")
    kinds = ["create"] + generator.random.choices(STEPS, MIXES[generator.mix], k=generator.one(10, 20, 30))
    for kind in kinds + ["backward"] * generator.has_gradients:
        generator.step(kind if generator.tensors else "create")
    lines = [
        f"manual_seed({seed});",
        *generator.lines,
        *(f"assert_layout({t}, #{{}});" for t in generator.tensors),
    ]
    return f'test("seed {seed}", || {{\n' + "".join(f"    {line}\n" for line in lines) + "});\n"
