"""Counts the instructions of one inference on 64-bit Arm, under QEMU. These are not times."""

import argparse
import os
import shlex
import subprocess
import tempfile
from collections import Counter
from collections.abc import Callable
from pathlib import Path

from arm_trace import Loop, Trace
from timing import print_row, print_titles

BENCH = Path(__file__).resolve().parent
BUILD = BENCH.parent / "build"

# What QEMU emulates for each processor. It knows no Neoverse V2, whose code here uses no SVE.
EMULATED = {
    "cortex-a53": "cortex-a53",
    "cortex-a76": "cortex-a76",
    "neoverse-v2": "max,sve=off,sme=off",
}
# The products that each instruction sums, on whole registers.
PRODUCTS = {"fmla": 4, "smlal": 4, "smlal2": 4, "sdot": 16, "udot": 16, "bfmmla": 16, "smmla": 32}

Engine = Callable[[Path, str, list[str], int], None]


def tensorkiln(kiln: Path, options: list[str]) -> Engine:
    def run(model: Path, cpu: str, emulator: list[str], runs: int) -> None:
        command = [str(kiln), "bench", str(model), "--threads", "1", "--runs", str(runs), *options]
        command += ["--target", cpu, "--runner", " ".join(emulator)]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)

    return run


def litert(model: Path, _cpu: str, emulator: list[str], runs: int) -> None:
    sysroot = BUILD / "litert-arm"
    command = [*emulator, "-L", str(sysroot), str(sysroot / "usr/bin/python3.11"), "-B"]
    command += [str(BENCH / "count_litert.py"), str(model), str(runs + 1)]
    # Both processes must start in the same way.
    settings = {"PYTHONHASHSEED": "0", "OPENBLAS_NUM_THREADS": "1"}
    settings |= {"PATH": os.environ["PATH"], "PYTHONPATH": str(sysroot / "packages")}
    result = subprocess.run(command, check=False, env=settings, capture_output=True, text=True)
    if result.returncode != 0:
        raise SystemExit(f"LiteRT failed on {model}:\n{result.stderr}")


def trace_one_run(engine: Engine, model: Path, cpu: str) -> Trace:
    """What a process does for one more run, so loading and the first run do not count."""
    traces = []
    with tempfile.TemporaryDirectory() as folder:
        blocks = Path(folder) / "blocks"
        plugin = f"{BUILD / 'count_blocks.so'},to={blocks}"
        for runs in (2, 1):
            engine(model, cpu, ["qemu-aarch64", "-cpu", EMULATED[cpu], "-plugin", plugin], runs)
            traces.append(Trace(blocks))
    traces[0].leave_out(traces[1])
    return traces[0]


def describe(loop: Loop, cpu: str, total: int) -> list[str]:
    lines = loop.disassemble()
    mnemonics = Counter(line.split()[0] for line in lines)
    products = sum(PRODUCTS.get(name, 0) * count for name, count in mnemonics.items())
    cycles = loop.cycles(cpu)
    return [
        f"{loop.total / total:.1%}",
        str(len(lines)),
        ", ".join(f"{count} {name}" for name, count in mnemonics.most_common(4)),
        f"{cycles:.1f}",
        f"{products / cycles:.1f}" if products else "",
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="+", type=Path)
    parser.add_argument("--cpu", action="append", choices=EMULATED, help="default: all")
    parser.add_argument("--litert", action="store_true", help="count LiteRT's instructions too")
    parser.add_argument("--baseline", type=Path, help="another kiln program to count")
    parser.add_argument("--options", default="", help="for kiln, as in --options=--exact")
    parser.add_argument("--loops", type=int, default=1, help="how many go to llvm-mca")
    arguments = parser.parse_args()
    options = shlex.split(arguments.options)
    engines = {"Tensorkiln": tensorkiln(BUILD / "bin/kiln", options)}
    if arguments.baseline:
        engines["Baseline"] = tensorkiln(arguments.baseline.resolve(), options)
    if arguments.litert:
        engines["LiteRT"] = litert

    print("Millions of instructions for one inference under QEMU. These are counts, not times.\n")
    print_titles(["Model", "Processor", *engines])
    loops = []
    for model in arguments.models:
        name = model.resolve().parent.name if model.stem == "model" else model.stem
        for cpu in arguments.cpu or EMULATED:
            traces = {title: trace_one_run(run, model, cpu) for title, run in engines.items()}
            print_row([name, cpu, *(f"{trace.total() / 1e6:.3f}" for trace in traces.values())])
            for title, trace in traces.items():
                for loop in trace.hottest_loops()[: arguments.loops]:
                    loops.append([name, cpu, title, *describe(loop, cpu, trace.total())])
    if loops:
        print("\nThe hottest loops. Cycles are llvm-mca's estimate for a turn, not a time.\n")
        titles = ["Share of the count", "Instructions", "Mostly", "Cycles", "Products a cycle"]
        print_titles(["Model", "Processor", "Engine", *titles])
        for row in loops:
            print_row(row)


if __name__ == "__main__":
    main()
