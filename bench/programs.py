"""Times whole processes: starting up, and decoding with GPT-2."""

import math
import re
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

from contenders import thread_environment
from report import Row

BENCH = Path(__file__).parent
PROMPT = ["464", "2068", "7586", "21831", "18045", "625", "262", "16931"]
TOKENS = 65
Command = list[str | Path]


def race(commands: dict[str, Command], threads: int, rounds: int) -> tuple[dict[str, float], dict[str, str]]:
    """Each command's best time, and what it printed."""
    best, printed = dict.fromkeys(commands, math.inf), {}
    for _ in range(rounds):
        for name, command in commands.items():
            started = time.perf_counter()
            printed[name] = subprocess.check_output(command, text=True, env=thread_environment(threads))
            best[name] = min(best[name], time.perf_counter() - started)
    return best, printed


def peak_memory(command: Command) -> str:
    """As GNU time sees it. Python's own figure for a child includes the memory of the parent."""
    if sys.platform != "linux" or not shutil.which("time"):
        return ""
    report = subprocess.run(["time", "-f", "%M", *command], capture_output=True, text=True, check=True).stderr
    return f", in {int(report.split()[-1]) / 1024:.0f} MB"


def start_up(tensh: Path, threads: int, rounds: int) -> Iterator[Row]:
    commands: dict[str, Command] = {"script": [tensh, "--threads", str(threads), "-e", "print(arange(6));"]}
    for library in ("torch", "numpy"):
        commands[library] = [sys.executable, "-c", f"import {library}; print({library}.arange(6))"]
    best, printed = race(commands, threads, rounds)
    differing = [name for name, text in printed.items() if re.findall(r"\b\d\b", text)[:6] != list("012345")]
    yield Row("start", f"make a tensor and print it{peak_memory(commands['script'])}", best, differing)


def gpt2(tensh: Path, model: Path, threads: int, rounds: int) -> Iterator[Row]:
    script: Command = [tensh, "--threads", str(threads), BENCH.parent / "scripts" / "gpt2.rhai", model]
    commands: dict[str, Command] = {
        # The time per token is a difference, so both of its runs must find the system's memory equally warm.
        "warm-up": [*script, "1", *PROMPT],
        "first": [*script, "1", *PROMPT],
        "all": [*script, str(TOKENS), *PROMPT],
        "import": [sys.executable, "-c", "import torch"],
        "torch": [sys.executable, BENCH / "gpt2.py", model, str(TOKENS), *PROMPT],
    }
    runs = [race(commands, threads, 1) for _ in range(rounds)]
    best = {name: min(times[name] for times, _ in runs) for name in commands}
    torch_seconds = min(float(printed["torch"].splitlines()[0]) for _, printed in runs)
    tokens = {printed[name].splitlines()[-1] for _, printed in runs for name in ("all", "torch")}
    per_token = {
        "script": (best["all"] - best["first"]) / (TOKENS - 1),
        "torch": torch_seconds / (TOKENS - 1),
    }
    yield Row("gpt2", "each further token", per_token, ["script"] if len(tokens) > 1 else [])
    first = {"script": best["first"], "torch": best["import"]}
    yield Row("gpt2 start", "first token, against `import torch`", first, [])
