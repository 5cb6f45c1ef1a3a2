"""Counts the instructions of one inference on Arm and RISC-V, under QEMU. These are not times."""

import argparse
import os
import re
import shlex
import subprocess
import tempfile
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from arm_trace import A32, A64, RV64, THUMB, InstructionSet, Loop, Trace
from timing import print_row, print_titles

BENCH = Path(__file__).resolve().parent
BUILD = BENCH.parent / "build"


class Processor(NamedTuple):
    name: str
    instructions: InstructionSet
    emulated: str
    # Arm's number for it, by which LiteRT chooses its kernels. None where LiteRT has no package.
    part: int | None
    # For llvm-mca, which cannot tell the length of a RISC-V vector from a loop alone, and has
    # no model of the Cortex-M0+.
    modelled: str | None


# QEMU knows no Neoverse V2. LLVM would model a Cortex-A76 as an A57, and the N1 is its twin.
PROCESSORS = [
    Processor("cortex-a53", A64, "cortex-a53", 0xD03, "cortex-a53"),
    Processor("cortex-a76", A64, "cortex-a76", 0xD0B, "neoverse-n1"),
    Processor("neoverse-v2", A64, "max,sve=off,sme=off", 0xD4F, "neoverse-v2"),
    Processor("armv7", A32, "cortex-a9", None, "cortex-a57"),
    Processor("riscv64+v", RV64, "rv64,v=true,vlen=128,vext_spec=v1.0", None, None),
    Processor("riscv64", RV64, "rv64", None, "sifive-u74"),
    Processor("cortex-m0plus", THUMB, "cortex-m0plus", None, None),
    Processor("cortex-m4", THUMB, "cortex-m4", None, "cortex-m4"),
    Processor("cortex-m55", THUMB, "cortex-m55", None, "cortex-m55"),
]
# The products that an instruction of 64-bit Arm adds to each lane of its result.
DEPTHS = {"fmla": 1, "smlal": 1, "smull": 1, "sdot": 4, "udot": 4, "bfmmla": 4, "smmla": 8}
# The products of other instructions, as Tensorkiln uses them.
PRODUCTS = {"vmla.f32": 4, "vmlal.s16": 4, "fmadd.s": 1, "smlad": 2, "vmlava.s8": 16}

Engine = Callable[[Path, Processor, list[str], int], None]


def tensorkiln(kiln: Path, options: list[str]) -> Engine:
    def run(model: Path, cpu: Processor, emulator: list[str], runs: int) -> None:
        command = [str(kiln), "bench", str(model), "--threads", "1", "--runs", str(runs), *options]
        command += ["--target", cpu.name, "--runner", " ".join(emulator)]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)

    return run


def litert(model: Path, cpu: Processor, emulator: list[str], runs: int) -> None:
    sysroot = BUILD / "litert-arm"
    # QEMU looks for files here first. LiteRT would crash on the description of an x86 processor.
    core = f"Features : fp asimd\nCPU implementer : 0x41\nCPU part : {cpu.part:#x}\n"
    core += "CPU architecture : 8\nCPU variant : 0x0\nCPU revision : 0\n"
    cores = (f"processor : {number}\n{core}\n" for number in range(os.cpu_count() or 1))
    (sysroot / "proc").mkdir(exist_ok=True)
    (sysroot / "proc/cpuinfo").write_text("".join(cores))
    command = [*emulator, "-L", str(sysroot), str(sysroot / "usr/bin/python3.11"), "-B"]
    command += [str(BENCH / "count_litert.py"), str(model), str(runs + 1)]
    # Both processes must start in the same way.
    settings = {"PYTHONHASHSEED": "0", "OPENBLAS_NUM_THREADS": "1"}
    settings |= {"PATH": os.environ["PATH"], "PYTHONPATH": str(sysroot / "packages")}
    result = subprocess.run(command, check=False, env=settings, capture_output=True, text=True)
    if result.returncode != 0:
        raise SystemExit(f"LiteRT failed on {model}:\n{result.stderr}")


def trace_one_run(engine: Engine, model: Path, cpu: Processor) -> Trace:
    """What a process does for one more run, so loading and the first run do not count."""
    traces = []
    with tempfile.TemporaryDirectory() as folder:
        blocks = Path(folder) / "blocks"
        plugin = f"{BUILD / 'count_blocks.so'},to={blocks}"
        for runs in (2, 1):
            flag = [] if cpu.instructions is THUMB else ["-cpu"]
            emulator = [cpu.instructions.emulator, *flag, cpu.emulated, "-plugin", plugin]
            engine(model, cpu, emulator, runs)
            traces.append(Trace(blocks, cpu.instructions))
    traces[0].leave_out(traces[1])
    return traces[0]


def describe(loop: Loop, cpu: Processor, total: int) -> list[str]:
    lines = loop.disassemble()
    mnemonics = Counter(line.split()[0] for line in lines)
    results = re.findall(r"^([a-z]+)2?\s+v\d+\.(\d+)", "\n".join(lines), re.MULTILINE)
    products = sum(DEPTHS.get(name, 0) * int(lanes) for name, lanes in results)
    products += sum(PRODUCTS.get(name, 0) * count for name, count in mnemonics.items())
    cycles = loop.cycles(cpu.modelled) if cpu.modelled else None
    return [
        f"{loop.total / total:.1%}",
        str(len(lines)),
        ", ".join(f"{count} {name}" for name, count in mnemonics.most_common(4)),
        f"{cycles:.1f}" if cycles else "",
        f"{products / cycles:.1f}" if cycles and products else "",
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="+", type=Path)
    processors = {cpu.name: cpu for cpu in PROCESSORS}
    parser.add_argument("--cpu", action="append", choices=processors, help="default: all")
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
        for cpu in (processors[chosen] for chosen in arguments.cpu or processors):
            traces = {
                title: trace_one_run(run, model, cpu)
                for title, run in engines.items()
                if run is not litert or cpu.part is not None
            }
            totals = {title: f"{trace.total() / 1e6:.3f}" for title, trace in traces.items()}
            print_row([name, cpu.name, *(totals.get(title, "") for title in engines)])
            for title, trace in traces.items():
                for loop in trace.hottest_loops()[: arguments.loops]:
                    loops.append([name, cpu.name, title, *describe(loop, cpu, trace.total())])
    if loops:
        print("\nThe hottest loops. Cycles are llvm-mca's estimate for a turn, not a time.\n")
        titles = ["Share of the count", "Instructions", "Mostly", "Cycles", "Products a cycle"]
        print_titles(["Model", "Processor", "Engine", *titles])
        for row in loops:
            print_row(row)


if __name__ == "__main__":
    main()
