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
            "medium": "rand([500, 500]).cuda()",
            "odd": f"a.flatten().narrow(0, 0, {self.side**2 - 1}).view({self.side - 1}, -1)",
            "images": f"a.view(-1, 16, {self.side // 32}, {self.side // 32})",
            "mask": "a > b",
            "octets": "(a * 100).to(uint8)",
            "brain": "a.bfloat16()",
            "picks": f"(row * {self.side - 1}).long()",
            "places": f"(b * {self.side - 1}).long()",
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

        def transposed(name: str, code: str, nbytes: int) -> Workload:
            return Workload(name, code, nbytes=nbytes, least_speed_up=2)

        def small(name: str, code: str) -> Workload:
            return Workload(name, code, self.launches, least_speed_up=2)

        count, odd, full = self.side**2, (self.side - 1) * (self.side + 1), self.appends * CHUNK
        return [
            Workload("copy", "out.copy_(a)", nbytes=8 * count),
            append(f"append 2 MiB, up to {full // MIB} MiB", CHUNK, self.appends - 1),
            append(f"append 2 MiB, from {full // MIB} MiB", full, self.appends // 4),
            elementwise("add", "a + b", 12),
            elementwise("add in place", "out.add_(b)", 12),
            elementwise("add a row", "a + row", 8),
            elementwise("add a row, odd sizes", "odd + odd[0]", 8),
            elementwise("multiply float16", "h * h2", 6),
            elementwise("multiply bfloat16", "brain * 3", 4),
            elementwise("add uint8", "octets + octets", 2),
            elementwise("compare", "a > b", 9),
            elementwise("where", "where(mask, a, b)", 13),
            elementwise("exp", "a.exp()", 8),
            elementwise("tanh, float16", "h.tanh()", 4),
            elementwise("cast to float16", "a.half()", 6),
            elementwise("fill", "out.fill_(1.5)", 4),
            transposed("transposed copy", "a.t().contiguous()", 8 * count),
            transposed("transposed copy, odd sizes", "odd.t().contiguous()", 8 * odd),
            transposed("transposed copy, float16", "h.t().contiguous()", 4 * count),
            transposed("transposed copy, uint8", "octets.t().contiguous()", 2 * count),
            transposed("permuted copy", "images.permute(0, 2, 3, 1).contiguous()", 8 * count),
            small("small add", "small + small"),
            small("small multiply in place", "small.mul_(1.0)"),
            small("small transposed copy", "small.t().contiguous()"),
            small("small clone", "small.clone()"),
            small("small sum", "small.sum()"),
            small("small softmax", "small.softmax(1)"),
            small("small product", "small @ small"),
            Workload("read one value", "small.fill_(small[0][0].item())", self.launches // 10),
            Workload("add, 1 MB", "medium + medium", self.launches // 10),
            Workload("sum, 1 MB", "medium.sum()", self.launches // 10),
            Workload("sum", "a.sum()", nbytes=4 * count),
            Workload("sum, float16", "h.mean()", nbytes=2 * count),
            Workload("sum of rows", "a.sum(1)", nbytes=4 * count),
            Workload("sum of rows, odd sizes", "odd.sum(1)", nbytes=4 * odd),
            Workload("sum of short rows", "a.view(-1, 16).sum(1)", nbytes=4 * count),
            Workload("sum of columns", "a.sum(0)", nbytes=4 * count),
            Workload("argmax", "a.argmax(1)", nbytes=4 * count),
            Workload("variance", "a.std(1)", nbytes=4 * count),
            Workload("softmax", "a.softmax(1)", nbytes=8 * count),
            Workload("softmax of short rows", "a.view(-1, 128).softmax(1)", nbytes=8 * count),
            Workload("softmax of columns", "a.softmax(0)", nbytes=8 * count),
            Workload("layer norm", "layer_norm(a, row.shape, row, row)", nbytes=8 * count),
            Workload("cumsum of rows", "a.cumsum(1)", nbytes=8 * count),
            Workload("cumsum of columns", "a.cumsum(0)", nbytes=8 * count),
            Workload("cumsum", "a.flatten().cumsum(0)", nbytes=8 * count),
            Workload("cat", "cat([a, b], 1)", nbytes=16 * count),
            Workload("select rows", "a.index_select(0, picks)", nbytes=8 * count),
            Workload("gather", "a.gather(1, places)", 5, nbytes=16 * count),
            Workload("add to rows", "a.index_add(0, picks, b)", 5),
            Workload("scatter_add", "a.scatter_add(1, places, b)", 2),
            Workload("mask", "a.masked_select(mask)", 5),
            Workload("sort rows", "a.sort(1).values", 2),
            Workload("sort", "a.flatten().sort().values", 2),
            Workload("top 10 of rows", "a.topk(10).values", 2),
            Workload("product", "a @ b", 2),
            Workload("product, float16", "h @ h2", 5),
            Workload("product with a vector", "a @ row", nbytes=4 * count),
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
            let result = ({work.expression}).flatten().double();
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
        "cat": torch.cat,
        "where": torch.where,
        "layer_norm": torch.nn.functional.layer_norm,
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
        result = eval(work.expression, scope, {"i": work.calls}).flatten().double()
        results.append(Measured(min(times[1:]), peak, result[:: result.numel() // SAMPLES + 1].tolist()))
        del result
    return results


def agree(work: Workload, ours: list[float], theirs: list[float]) -> bool:
    # A 16-bit result may round the other way.
    tolerance = 1e-3 if "float16" in work.name else 1e-4
    return len(ours) == len(theirs) and all(
        math.isclose(a, b, rel_tol=tolerance, abs_tol=1e-7) for a, b in zip(ours, theirs, strict=True)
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
        plan = Plan(rounds=1, side=32, appends=8, launches=10)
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
        if not agree(work, a.samples, b.samples)
    ]
    print(f"The results differ: {'; '.join(wrong)}" if wrong else f"All {len(workloads)} results agree.")
    return int(bool(wrong))


if __name__ == "__main__":
    sys.exit(main())
