"""Times tensh against PyTorch and NumPy, side by side. See docs/performance.md."""

import argparse
import json
import os
import re
import subprocess
import sys
from collections.abc import Iterator
from importlib import metadata
from pathlib import Path

import contenders
import programs
import report
import workloads
from report import Row


def options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add(
        "filters",
        nargs="*",
        type=re.compile,
        help='run only where all these regexes match "GROUP | SETTING | CALL"',
    )
    add(
        "--threads", type=int, default=os.cpu_count(), help="for every contender (default: one for each core)"
    )
    add("--rounds", type=int, default=4, help="turns that each contender gets at each workload (default: 4)")
    add("--model", type=Path, help="a GPT-2 model.safetensors, to time decoding too")
    add("--list", action="store_true", help="name the workloads and stop")
    return parser.parse_args()


def build() -> dict[str, Path]:
    """The `tensh` binary and the worker, built for release."""
    command = "cargo build --release --bin tensh --bench worker --message-format json-render-diagnostics"
    built = subprocess.run(command.split(), stdout=subprocess.PIPE, cwd=Path(__file__).parent, check=False)
    if built.returncode != 0:
        sys.exit(built.returncode)
    messages = map(json.loads, built.stdout.splitlines())
    return {
        message["target"]["name"]: Path(message["executable"])
        for message in messages
        if message.get("executable")
    }


def versions() -> str:
    try:
        return f"PyTorch {metadata.version('torch')}, NumPy {metadata.version('numpy')}"
    except metadata.PackageNotFoundError as missing:
        sys.exit(f"this Python lacks {missing.name}: pip install torch numpy safetensors")


def main() -> None:
    given = options()

    def is_chosen(title: str) -> bool:
        return all(pattern.search(title) for pattern in given.filters)

    chosen = [workload for workload in workloads.read() if is_chosen(workload.title)]
    if given.list:
        print("\n".join(workload.title for workload in chosen))
        return
    if not (chosen or is_chosen("start") or (given.model and is_chosen("gpt2"))):
        sys.exit("no workload matches; see --list")
    if given.model and not given.model.is_file():
        sys.exit(f"{given.model} is not a file")
    peers, built = versions(), build()

    def results() -> Iterator[Row]:
        if is_chosen("start"):
            yield from programs.start_up(built["tensh"], given.threads, given.rounds)
        running = contenders.start(built["worker"], given.threads) if chosen else {}
        try:
            for workload in chosen:
                name = f"{workload.setting} | {workload.name}"
                yield Row(workload.group, name, *contenders.measure(workload, running, given.rounds))
        finally:
            for contender in running.values():
                contender.close()
        if given.model and is_chosen("gpt2"):
            yield from programs.gpt2(built["tensh"], given.model, given.threads, given.rounds)

    print(report.heading())
    rows = []
    for row in results():
        print(report.line(row), flush=True)
        rows.append(row)
    print(f"\n{peers}; {given.threads} threads.\n\n{report.summary(rows)}")
    if differing := sum(bool(row.differing) for row in rows):
        sys.exit(f"results differ in {differing} of {len(rows)} workloads")


if __name__ == "__main__":
    main()
