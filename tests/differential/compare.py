"""Compares tensh with PyTorch: exports scripts, or seeded random programs, and runs the exports in this process.

python tests/differential/compare.py --count 5000
python tests/differential/compare.py scripts/*.rhai
"""

import argparse
import faulthandler
import runpy
import subprocess
import sys
import tempfile
import traceback
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import torch
from generator import program

from shell import Shell

PROGRAMS_PER_FILE = 50


@dataclass
class Tally:
    passed: int = 0
    failed: int = 0
    assertions: int = 0
    refusals: int = 0
    left_out: int = 0


def describe(error: Exception, export: Path) -> str:
    """The script's line and the export's, with what went wrong there."""
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.name == "main"]
    number = frames[-1].lineno or 1 if frames else 1
    lines = [line.strip() for line in export.read_text(encoding="utf-8").splitlines()[:number]]
    source = next((line for line in reversed(lines) if line.startswith("# ") and line[2].isdigit()), "")
    return f"  {export}:{number}\n  {source}\n  {type(error).__name__}: {str(error)[:300]}"


def compare(tensh: list[str], script: Path, export: Path, device: str, tally: Tally) -> bool:
    """Whether PyTorch agrees with tensh about a script. Each of its tests counts as one program."""
    before = Tally(**vars(tally))

    @contextmanager
    def test(name: str) -> Iterator[None]:
        try:
            yield
            tally.passed += 1
        except Exception as error:  # noqa: BLE001
            tally.failed += 1
            print(f"FAIL {script}: {name}\n{describe(error, export)}", flush=True)

    exported = subprocess.run([*tensh, "export", script], capture_output=True, encoding="utf-8", check=False)
    if exported.returncode != 0:
        tally.failed += 1
        print(f"FAIL {script}: tensh ended with {exported.returncode}\n{exported.stderr[-2000:]}", flush=True)
    if not exported.stdout:
        return False
    export.write_text(exported.stdout, encoding="utf-8")
    body = [line.strip() for line in exported.stdout.partition("def main():")[2].splitlines()]
    tally.assertions += sum(line.startswith(("check(", "expect(", "assert ")) for line in body)
    tally.refusals += sum(line.startswith("with raises(") for line in body)
    tally.left_out += sum(line.startswith("# Left out") for line in body)

    module = runpy.run_path(str(export))["main"].__globals__
    has_tests = "test" in module
    module.update(DEVICE=device, test=test)
    with test("outside its tests"):
        module["main"]()
        tally.passed -= has_tests
    return tally.failed == before.failed


def random_scripts(tensh: list[str], seeds: range, folder: Path) -> Iterator[Path]:
    for at in range(0, len(seeds), PROGRAMS_PER_FILE):
        batch = seeds[at : at + PROGRAMS_PER_FILE]
        with Shell(tensh) as shell:
            text = "\n".join(program(shell, seed) for seed in batch)
        script = folder / f"seed_{batch[0]}.rhai"
        script.write_text(text, encoding="utf-8")
        yield script


def run() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument(
        "scripts", nargs="*", type=Path, help="scripts to compare, in place of random programs"
    )
    parser.add_argument("--count", type=int, default=1000, help="how many random programs")
    parser.add_argument("--seed", type=int, default=0, help="the seed of the first; each next one adds 1")
    parser.add_argument("--tensh", default="target/debug/tensh", help="the binary")
    parser.add_argument("--device", default="cpu", help="the device that PyTorch runs on")
    options = parser.parse_args()

    faulthandler.enable()
    warnings.simplefilter("ignore")
    device = str(torch.empty(0, device=options.device).device)
    if device != "cpu":
        torch.set_default_device(device)
    tensh, tally, folder = [options.tensh], Tally(), Path(tempfile.mkdtemp(prefix="tensh-differential-"))
    seeds = range(options.seed, options.seed + options.count)
    for at, script in enumerate(options.scripts or random_scripts(tensh, seeds, folder)):
        export = folder / f"{script.stem}_{at}.py"
        if compare(tensh, script, export, device, tally):
            export.unlink()
            if script.parent == folder:
                script.unlink()
    if not tally.failed:
        folder.rmdir()
    print(
        f"PyTorch {torch.__version__} on {device}: {tally.passed} programs agree, {tally.failed} do not "
        f"({tally.assertions} assertions, {tally.refusals} refusals, {tally.left_out} calls left out)"
    )
    return 1 if tally.failed else 0


if __name__ == "__main__":
    sys.exit(run())
