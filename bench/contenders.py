"""Times one workload in tensh, PyTorch and NumPy, and checks that they agree.

Each contender is a process that answers a line of JSON with a line of JSON:

    {"do": "define", "name", "code", "seed"}  sets a variable, after seeding the generator
    {"do": "prepare", "code", "copies"}       runs the code once, and gives a digest of its result
    {"do": "time", "loops", "repeats"}        gives the least time for `loops` loops over `copies` copies of it

Only one runs at a time. The others are stopped, so that their spinning threads take nothing from it.
"""

import json
import math
import os
import signal
import subprocess
import sys
import time
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from workloads import Workload

# Long enough for the clock, and short enough that some batches fall between a busy machine's interruptions.
BATCH_SECONDS = 0.001
# How long a contender runs in each round, if its calls are short.
TURN_SECONDS = 0.015
# A contender that has used this much on one workload sits out the remaining rounds.
PATIENCE_SECONDS = 0.5
# Tiny calls are written out this many times, so that the loop around them counts for little.
COPIES = 10
TOLERANCES = {"float16": 2e-2, "bfloat16": 6e-2, "float64": 1e-9}


def thread_environment(threads: int) -> dict[str, str]:
    limits = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")
    return os.environ | dict.fromkeys(limits, str(threads))


class Contender:
    def __init__(self, command: Sequence[str | Path], threads: int) -> None:
        pipe, environment = subprocess.PIPE, thread_environment(threads)
        self.process = subprocess.Popen(
            [*command, str(threads)], stdin=pipe, stdout=pipe, text=True, env=environment
        )
        self.defined: dict[str, tuple[str, str]] = {}

    def ask(self, do: str, **request: object) -> Any:
        assert self.process.stdin and self.process.stdout
        self.process.send_signal(signal.SIGCONT)
        print(json.dumps({"do": do, **request}), file=self.process.stdin, flush=True)
        answer = self.process.stdout.readline()
        if not answer:
            sys.exit(f"a worker ended at {request}")
        self.process.send_signal(signal.SIGSTOP)
        return json.loads(answer)

    def prepare(self, workload: Workload, code: str, copies: int) -> dict[str, Any]:
        for name, expression in workload.inputs.items():
            if name == "out" or self.defined.get(name) != (workload.setting, expression):
                self.ask("define", name=name, code=expression, seed=zlib.crc32(name.encode()))
                self.defined[name] = (workload.setting, expression)
        digest: dict[str, Any] = self.ask("prepare", code=code, copies=copies)
        return digest

    def close(self) -> None:
        self.process.kill()
        self.process.wait()


def start(worker: Path, threads: int) -> dict[str, Contender]:
    peer = Path(__file__).with_name("peer.py")
    tensh = {name: Contender([worker, name], threads) for name in ("script", "rust")}
    return tensh | {name: Contender([sys.executable, peer, name], threads) for name in ("torch", "numpy")}


def agree(got: dict[str, Any], want: dict[str, Any], tolerance: float) -> bool:
    """Whether two digests match. An error counts against the typical element, since sums cancel."""
    typical = want["magnitude"] / math.prod(want["shape"])
    pairs = zip([*got["samples"], got["magnitude"]], [*want["samples"], want["magnitude"]], strict=True)
    return got["shape"] == want["shape"] and all(
        a is not None and math.isclose(a, b, rel_tol=tolerance, abs_tol=tolerance * typical) for a, b in pairs
    )


def measure(
    workload: Workload, contenders: dict[str, Contender], rounds: int
) -> tuple[dict[str, float], list[str]]:
    """Each contender's best seconds for one call, and those whose result differs from PyTorch's."""
    copies = COPIES if workload.group == "tiny" else 1
    digests = {name: contenders[name].prepare(workload, code, copies) for name, code in workload.code.items()}
    tolerance, want = TOLERANCES.get(workload.dtype, 1e-4), digests["torch"]
    if "numpy" in digests and (workload.is_random or workload.dtype == "float16"):
        # NumPy has another generator, and rounds to float16 after every step of a sum.
        digests["numpy"] = want | {"shape": digests["numpy"]["shape"]}
    differing = [name for name, digest in digests.items() if not agree(digest, want, tolerance)]

    best = dict.fromkeys(workload.code, math.inf)
    spent = dict.fromkeys(workload.code, 0.0)
    for _ in range(rounds + 1):
        for name in (name for name in best if spent[name] < PATIENCE_SECONDS):
            loops = max(1, int(BATCH_SECONDS / best[name]))
            repeats = max(1, round(TURN_SECONDS / (loops * best[name])))
            started = time.perf_counter()
            best[name] = min(best[name], contenders[name].ask("time", loops=loops, repeats=repeats) / loops)
            spent[name] += time.perf_counter() - started
    return {name: seconds / copies for name, seconds in best.items()}, differing
