"""The benchmark's tables."""

from dataclasses import dataclass
from itertools import groupby
from statistics import geometric_mean

CONTENDERS = ("script", "rust", "torch", "numpy")
# These groups are measured against PyTorch, and the others against the faster of PyTorch and NumPy.
AGAINST_PYTORCH = ("tiny", "resize", "gpt2", "gpt2 start")
# Below this ratio a workload is listed by name. Those between it and 1 are counted.
LOSS = 0.8


@dataclass(frozen=True)
class Row:
    group: str
    name: str
    seconds: dict[str, float]
    # The contenders whose result is not PyTorch's.
    differing: list[str]

    def ratio(self, ours: str = "script") -> float:
        """How many times faster tensh is."""
        peers = ("torch",) if self.group in AGAINST_PYTORCH else ("torch", "numpy")
        return min(self.seconds[peer] for peer in peers if peer in self.seconds) / self.seconds[ours]

    def times(self) -> list[str]:
        return [duration(self.seconds[name]) if name in self.seconds else "" for name in CONTENDERS]


def duration(seconds: float) -> str:
    for unit, scale in (("ns", 1e9), ("µs", 1e6), ("ms", 1e3)):
        if seconds * scale < 999.5:
            return f"{seconds * scale:.3g} {unit}"
    return f"{seconds:.3g} s"


def heading() -> str:
    return "".join(f"{name:>10}" for name in (*CONTENDERS, "ratio"))


def line(row: Row) -> str:
    cells = "".join(f"{cell:>10}" for cell in (*row.times(), f"{row.ratio():.2f}x"))
    verdict = f"  DIFFERS: {', '.join(row.differing)}" if row.differing else ""
    return f"{cells}  {row.group} | {row.name}{verdict}"


def table(columns: list[str], rows: list[list[str]]) -> str:
    lines = [columns, ["---"] * len(columns), *rows]
    return "\n".join("| " + " | ".join(cell.replace(" | ", ": ") for cell in cells) + " |" for cells in lines)


def summary(rows: list[Row]) -> str:
    """Markdown: each group's geometric means and worst ratio, then the single figures, then the clear losses."""
    groups = [list(members) for _, members in groupby(rows, lambda row: row.group)]
    means = []
    for members in (members for members in groups if len(members) > 1):
        group = members[0].group
        ours = [f"{geometric_mean(row.ratio(name) for row in members):.1f}x" for name in ("script", "rust")]
        against = "PyTorch" if group in AGAINST_PYTORCH else "the faster peer"
        ratios = [row.ratio() for row in members]
        slower = sum(ratio < 1 for ratio in ratios)
        means.append([group, str(len(members)), against, *ours, str(slower), f"{min(ratios):.2f}x"])
    singles = [members[0] for members in groups if len(members) == 1]
    losses = sorted((row for row in rows if row.ratio() < LOSS and row not in singles), key=Row.ratio)
    parts = (
        [table(["Group", "Workloads", "Against", "Script", "Rust", "Slower", "Worst"], means)]
        if means
        else []
    )
    for title, listed in (("Workload", singles), ("Loss", losses)):
        cells = [[f"{row.group}: {row.name}", *row.times(), f"{row.ratio():.2f}x"] for row in listed]
        parts += [table([title, "Script", "Rust", "PyTorch", "NumPy", "Ratio"], cells)] if cells else []
    return "\n\n".join(parts)
