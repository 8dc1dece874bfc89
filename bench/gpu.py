"""Times tensh beside PyTorch on one GPU, in one run, and checks that their results agree.

    cargo build --release && python bench/gpu.py

Each time is the best of five rounds after one to warm up, from an idle device until it is idle again.
"""

from __future__ import annotations

import argparse
import json
import math
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

MIB = 1 << 20
CHUNK = 2 * MIB
# How many elements of each result are compared.
SAMPLES = 50


@dataclass(frozen=True)
class Workload:
    """Code that reads the same in both languages, with `i` counting the calls."""

    name: str
    expression: str
    calls: int = 20
    # Read and written in a call.
    nbytes: int = 0
    least_speed_up: float = 0
    least_share_of_copy: float = 0
    # If not 0, each round starts with an empty cache and a byte tensor `t` of this length.
    start: int = 0


@dataclass(frozen=True)
class Measured:
    seconds: float
    peak_bytes: int
    samples: list[float]


@dataclass(frozen=True)
class Plan:
    rounds: int
    side: int
    appends: int
    launches: int

    def inputs(self) -> dict[str, str]:
        """Seeded alike, both draw the same numbers on the CPU."""
        return {
            "a": f"rand([{self.side}, {self.side}]).cuda()",
            "b": f"rand([{self.side}, {self.side}]).cuda()",
            "row": f"rand([{self.side}]).cuda()",
            "small": "rand([8, 8]).cuda()",
            "out": "a.clone()",
            "h": "a.half()",
            "h2": "b.half()",
            "byte": "tensor([7]).cuda().to(uint8)",
            "chunk": f"byte.expand([{CHUNK}]).clone()",
        }

    def workloads(self) -> list[Workload]:
        def append(name: str, start: int, calls: int) -> Workload:
            end = f"{start} + i * {CHUNK}"
            code = f"t.resize_([{end} + {CHUNK}]).narrow(0, {end}, {CHUNK}).copy_(chunk)"
            return Workload(name, code, calls, least_speed_up=10, start=start)

        def elementwise(name: str, code: str, bytes_per_element: int) -> Workload:
            return Workload(name, code, nbytes=bytes_per_element * count, least_share_of_copy=0.9)

        count, full = self.side**2, self.appends * CHUNK
        return [
            Workload("copy", "out.copy_(a)", nbytes=8 * count),
            append(f"append 2 MiB, up to {full // MIB} MiB", CHUNK, self.appends - 1),
            append(f"append 2 MiB, from {full // MIB} MiB", full, self.appends // 4),
            elementwise("add", "a + b", 12),
            elementwise("add in place", "out.add_(b)", 12),
            elementwise("add a row", "a + row", 8),
            elementwise("multiply float16", "h * h2", 6),
            elementwise("exp", "a.exp()", 8),
            elementwise("cast to float16", "a.half()", 6),
            Workload(
                "transposed copy",
                "a.t().contiguous()",
                nbytes=8 * count,
                least_speed_up=2,
            ),
            Workload(
                "transposed copy, float16",
                "h.t().contiguous()",
                nbytes=4 * count,
                least_speed_up=2,
            ),
            Workload("small add", "small + small", self.launches, least_speed_up=2),
            Workload(
                "small multiply in place",
                "small.mul_(1.0)",
                self.launches,
                least_speed_up=2,
            ),
            Workload("small sum", "small.sum()", self.launches, least_speed_up=2),
            Workload("sum", "a.sum()", nbytes=4 * count),
            Workload("sum of columns", "a.sum(0)", nbytes=4 * count),
            Workload("softmax", "a.softmax(1)", nbytes=8 * count),
            Workload("cumsum", "a.cumsum(1)", nbytes=8 * count),
            Workload("mask", "a.masked_select(a > b)"),
            Workload("sort rows", "a.sort(1).values", 2),
            Workload("product", "a @ b", 2),
        ]


def tensh_script(plan: Plan) -> str:
    lines = [
        "manual_seed(0);",
        *(f"let {name} = {value};" for name, value in plan.inputs().items()),
    ]
    for work in plan.workloads():
        lines.append(f"""{{
            let best = inf;
            let peak = 0;
            let t = ();
            for round in 0..={plan.rounds} {{
                t = ();
                if {work.start} > 0 {{ cuda::empty_cache(); }}
                cuda::reset_peak_memory_stats();
                let allocated = cuda::memory_allocated();
                let reserved = cuda::memory_reserved();
                t = byte.new_full([{work.start}], 7);
                cuda::synchronize();
                let start = timestamp();
                for i in 0..{work.calls} {{ {work.expression}; }}
                cuda::synchronize();
                let seconds = start.elapsed;
                if round > 0 {{ best = min(best, seconds / {work.calls}.0); }}
                // Pages that are mapped ahead count too.
                peak = max(cuda::max_memory_allocated() - allocated, cuda::memory_reserved() - reserved);
            }}
            let i = {work.calls};
            let result = ({work.expression}).flatten();
            let samples = result[ix(slice((), (), result.numel() / {SAMPLES} + 1))].tolist();
            print(`[${{best}}, ${{peak}}, ${{samples}}]`);
        }}""")
    return "\n".join(lines)


def run_tensh(command: list[str], plan: Plan) -> list[Measured]:
    done = subprocess.run(
        [*command, "-"],
        input=tensh_script(plan),
        stdout=subprocess.PIPE,
        text=True,
        check=False,
    )
    if done.returncode:
        sys.exit("tensh failed; `tensh doctor` checks the CUDA installation")
    return [Measured(*json.loads(line)) for line in done.stdout.splitlines()]


def run_pytorch(plan: Plan, device: str) -> list[Measured]:
    import torch

    scope: dict[str, Any] = {
        "rand": torch.rand,
        "tensor": torch.tensor,
        "uint8": torch.uint8,
    }
    on_gpu = device == "cuda"
    synchronize = torch.cuda.synchronize if on_gpu else torch.cpu.synchronize
    torch.manual_seed(0)
    for name, value in plan.inputs().items():
        scope[name] = eval(value.replace(".cuda()", f".to({device!r})"), scope)
    results = []
    for work in plan.workloads():
        loop = f"def calls():\n    for i in range({work.calls}): {work.expression}"
        exec(loop, scope)  # noqa: S102
        times = []
        for _ in range(plan.rounds + 1):
            scope["t"] = None
            if work.start:
                torch.cuda.empty_cache()
            if on_gpu:
                torch.cuda.reset_peak_memory_stats()
            allocated = torch.cuda.memory_allocated()
            scope["t"] = scope["byte"].new_full([work.start], 7)
            synchronize()
            start = time.perf_counter()
            scope["calls"]()
            synchronize()
            times.append((time.perf_counter() - start) / work.calls)
        # Live bytes only, although its cache also keeps every block that was outgrown.
        peak = torch.cuda.max_memory_allocated() - allocated
        result = eval(work.expression, scope, {"i": work.calls}).flatten()
        results.append(Measured(min(times[1:]), peak, result[:: result.numel() // SAMPLES + 1].tolist()))
        del result
    return results


def agree(ours: list[float], theirs: list[float]) -> bool:
    return len(ours) == len(theirs) and all(
        math.isclose(a, b, rel_tol=1e-4) for a, b in zip(ours, theirs, strict=True)
    )


def table(workloads: list[Workload], ours: list[Measured], theirs: list[Measured]) -> str:
    """Markdown. The faster of the two copies gives the copy bandwidth."""
    bandwidth = workloads[0].nbytes / min(ours[0].seconds, theirs[0].seconds)
    lines = [
        "| Work | tensh, µs | PyTorch, µs | Speed-up | Of copy bandwidth | Target |",
        "| --- " * 6 + "|",
    ]
    notes = ["", f"Copy bandwidth: {bandwidth / 1e9:.0f} GB/s"]
    for work, mine, other in zip(workloads, ours, theirs, strict=True):
        speed_up, share = (
            other.seconds / mine.seconds,
            work.nbytes / mine.seconds / bandwidth,
        )
        verdict = "met" if speed_up >= work.least_speed_up and share >= work.least_share_of_copy else "missed"
        target = ""
        if work.least_speed_up:
            target = f"{work.least_speed_up}x: {verdict}"
        elif work.least_share_of_copy:
            target = f"{work.least_share_of_copy:.0%}: {verdict}"
        times = f"{mine.seconds * 1e6:.1f} | {other.seconds * 1e6:.1f} | {speed_up:.2f}x"
        lines.append(f"| {work.name} | {times} | {f'{share:.0%}' if share else ''} | {target} |")
        if work.start:
            peaks = f"tensh {mine.peak_bytes // MIB} MiB, PyTorch {other.peak_bytes // MIB} MiB"
            notes.append(f"Peak memory to {work.name}: {peaks} (target: about half)")
    return "\n".join(lines + notes)


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument(
        "--tensh",
        type=Path,
        default=Path(__file__).parent.parent / "target/release/tensh",
    )
    parser.add_argument("--side", type=int, default=8192, help="rows and columns of the large inputs")
    parser.add_argument(
        "--check",
        action="store_true",
        help="only compare results, at tiny sizes; needs no GPU",
    )
    options = parser.parse_args()
    if not options.tensh.is_file():
        sys.exit(f"{options.tensh} does not exist; run `cargo build --release`")

    import torch

    command, has_gpu = [str(options.tensh.resolve())], torch.cuda.is_available()
    plan = Plan(rounds=5, side=options.side, appends=512, launches=10_000)
    if options.check:
        plan = Plan(rounds=1, side=32, appends=8, launches=2)
        if subprocess.run([*command, "doctor"], capture_output=True, check=False).returncode:
            command.append("--emulate-cuda")
    elif not has_gpu:
        sys.exit("PyTorch sees no GPU, so there is nothing to time; `--check` runs without one")

    # One after the other, so that neither holds memory while the other runs.
    ours = run_tensh(command, plan)
    theirs = run_pytorch(plan, "cuda" if has_gpu else "cpu")
    workloads = plan.workloads()
    if not options.check:
        print(
            f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}\n\n{table(workloads, ours, theirs)}\n"
        )
    wrong = [
        work.name
        for work, a, b in zip(workloads, ours, theirs, strict=True)
        if not agree(a.samples, b.samples)
    ]
    print(f"The results differ: {'; '.join(wrong)}" if wrong else f"All {len(workloads)} results agree.")
    return int(bool(wrong))


if __name__ == "__main__":
    sys.exit(main())
