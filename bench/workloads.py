"""Reads workloads.toml."""

import re
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

CUBE_SLICE = 7 * 61 * 67


@dataclass(frozen=True)
class Workload:
    """One call in one setting."""

    group: str
    setting: str
    name: str
    dtype: str
    # The expression for each variable that the call uses, in the order in which they are defined.
    inputs: dict[str, str]
    # For each contender that takes part.
    code: dict[str, str]
    is_random: bool

    @property
    def title(self) -> str:
        return f"{self.group} | {self.setting} | {self.name}"


def setting_name(setting: dict[str, Any]) -> str:
    words = [setting.get("dtype", "float32"), "x".join(map(str, setting["shape"])), setting.get("layout", "")]
    if "layout" not in setting:
        words += [f"{name}={code}" for name, code in setting.get("inputs", {}).items()]
    name = " ".join(filter(None, words)).replace("randn(", "").replace("])", "]")
    return name.replace("rows", str(setting["shape"][0])).replace("columns", str(setting["shape"][1]))


def variables(table: dict[str, Any], setting: dict[str, Any]) -> tuple[dict[str, str], dict[str, str]]:
    """The setting's constants and its tensors."""
    (rows, columns), dtype = setting["shape"], setting.get("dtype", "float32")
    count = rows * columns
    constants = {"rows": rows, "columns": columns, "n": count, "batch": count // CUBE_SLICE, "dtype": dtype}
    shape, view = table["layouts"][setting.get("layout", "contiguous")]
    draw = f"randn({shape})" if "float" in dtype else f"randint(0, 100, {shape})"
    tensors = table["inputs"] | setting.get("inputs", {})
    return (
        {name: str(value) for name, value in constants.items()},
        {name: code.format(matrix=f"{draw}.to(dtype){view}") for name, code in tensors.items()},
    )


def read() -> Iterator[Workload]:
    table = tomllib.loads(Path(__file__).with_name("workloads.toml").read_text(encoding="utf-8"))
    for group, settings in table["groups"].items():
        for setting in settings:
            constants, tensors = variables(table, setting)
            calls = (call for family in setting["families"] for call in table["families"][family].items())
            for script, details in calls:
                spelling = details if isinstance(details, dict) else {"numpy": details}
                code = {"script": script, "rust": script, "torch": spelling.get("torch", script)}
                if spelling.get("numpy") and constants["dtype"] != "bfloat16":
                    code["numpy"] = spelling["numpy"]
                used = set(re.findall(r"\w+", script))
                yield Workload(
                    group=group,
                    setting=setting_name(setting),
                    name=spelling.get("name", script),
                    dtype=constants["dtype"],
                    inputs=constants | {name: tensors[name] for name in tensors if name in used},
                    code=code,
                    is_random=spelling.get("is_random", False),
                )
