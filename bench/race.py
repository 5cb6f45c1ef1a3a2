"""Races Tensorkiln against other runtimes on TFLite models, and prints a Markdown table.

Every engine gets the same inputs and threads. Rounds are interleaved, since a machine's speed
drifts: only ratios within a round count. A result that differs from that of TFLite's reference
kernels is marked as wrong and does not count.
"""

import argparse
import json
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from chart import draw_chart
from engines import ENGINES, Arrays, Job, expected_results, has_integer_layers, make_job
from footprint import measure_footprints
from timing import (
    BuildRunner,
    LocalRunner,
    Runner,
    milliseconds,
    print_row,
    print_titles,
    ratios,
    with_range,
)

OURS = "tensorkiln"
BASELINE = "baseline"
# Tensorkiln with other options. They are shown, but are no peers.
VARIANTS = ("exact", "bfloat16", "x86-64-v3", "x86-64-v4")
PEERS = "litert,onnxruntime,openvino"
BUILD = Path(__file__).parent.parent / "build"
# Long enough for the idle threads of the previous engine to stop spinning.
PAUSE_SECONDS = 0.25


@dataclass
class Entry:
    """One engine on one model."""

    runner: Runner | None = None
    is_retired: bool = False
    fault: str = ""
    seconds: list[float] = field(default_factory=list)


def is_right(results: Arrays, expected: Arrays, is_quantised: bool, is_exact: bool) -> bool:
    for result, wanted in zip(results, expected, strict=True):
        if result.size != wanted.size:
            return False
        error = result.ravel().astype(np.float64) - wanted.ravel()
        if is_quantised and not is_exact:
            # Networks amplify differences in rounding, so only gross errors can be told.
            is_close = np.sqrt(np.mean(error**2)) <= 0.1 * np.ptp(wanted * 1.0) + 2
        else:
            is_close = np.abs(error).max() <= (0 if is_quantised else 5e-4 * np.abs(wanted).max())
        if not is_close:
            return False
    return True


def correct_peers(entries: dict[str, Entry]) -> list[Entry]:
    kilns = (OURS, BASELINE, *VARIANTS)
    return [each for name, each in entries.items() if name not in kilns and not each.fault]


def retire_stragglers(entries: dict[str, Entry]) -> None:
    """A peer that takes ten times as long as another needs no further rounds."""
    peers = correct_peers(entries)
    for peer in peers:
        if any(min(peer.seconds) > 10 * max(other.seconds) for other in peers):
            peer.is_retired = True


def start(name: str, job: Job, baseline: Path | None) -> Runner:
    """Two builds that are compared each get a process, so that nothing else differs."""
    if baseline and name in (OURS, BASELINE):
        return BuildRunner(baseline if name == BASELINE else BUILD / "python", job)
    return LocalRunner(name, job)


def race(job: Job, names: list[str], rounds: int, baseline: Path | None) -> dict[str, Entry]:
    expected = expected_results(job)
    is_quantised = any(array.dtype.kind in "iu" and array.itemsize <= 2 for array in expected)
    entries = {name: Entry() for name in names}
    for name, entry in entries.items():
        try:
            entry.runner = start(name, job, baseline)
            if not is_right(entry.runner.results(), expected, is_quantised, name == "exact"):
                entry.fault = "wrong"
        except Exception as error:  # Each peer has exceptions of its own.
            print(f"{name} fails on {job.path}: {str(error)[:200]}", file=sys.stderr)
            entry.is_retired, entry.fault = True, "fails"
    for turn in range(rounds):
        for name in names[turn % len(names) :] + names[: turn % len(names)]:
            entry = entries[name]
            if entry.runner and not entry.is_retired:
                time.sleep(PAUSE_SECONDS if job.threads > 1 else 0)
                entry.seconds.append(entry.runner.time_turn())
        retire_stragglers(entries)
    for entry in entries.values():
        if entry.runner:
            entry.runner.close()
    return entries


def fastest_peer(entries: dict[str, Entry]) -> Entry | None:
    peers = [each for each in correct_peers(entries) if not each.is_retired]
    return min(peers, key=lambda each: statistics.median(each.seconds), default=None)


@dataclass
class Comparison:
    """A rival's time over ours, on each model."""

    title: str
    rival_in: Callable[[dict[str, Entry]], Entry | None]
    medians: dict[str, float] = field(default_factory=dict)

    def add(self, label: str, entries: dict[str, Entry]) -> str:
        """Returns the model's cell."""
        rival, ours = self.rival_in(entries), entries[OURS]
        if rival is None or rival.fault or ours.fault:
            return "none"
        speedups = ratios(rival.seconds, ours.seconds)
        self.medians[label] = statistics.median(speedups)
        return with_range(speedups)

    def print_means(self, kinds: dict[str, str]) -> None:
        for kind in sorted({kinds[label] for label in self.medians}):
            medians = [ratio for label, ratio in self.medians.items() if kinds[label] == kind]
            mean = statistics.geometric_mean(medians)
            print(f"{self.title}, geometric mean of {len(medians)} {kind}: {mean:.3f}")


def cell(entry: Entry) -> str:
    if not entry.seconds:
        return entry.fault
    text = milliseconds(entry.seconds)
    return f"{text} ({entry.fault})" if entry.fault else text


def measure_peak() -> float:
    """The GFLOP/s of one core, now."""
    model = BUILD.parent / "demo" / "digits.tflite"
    command = [str(BUILD / "bin" / "kiln"), "bench", str(model), "--profile", "--json"]
    report = json.loads(subprocess.check_output([*command, "--threads", "1", "--runs", "1"]))
    return float(report["float32_peak"]["gflops"])


def share_of_peak(job: Job, entry: Entry) -> str:
    """Counts a direct algorithm's multiply-adds, so Winograd and integers can exceed the peak."""
    command = [str(BUILD / "bin" / "kiln"), "inspect", str(job.path), "--json"]
    for name, array in job.inputs.items():
        command += ["--shape", f"{name}={','.join(map(str, array.shape))}"]
    count = json.loads(subprocess.check_output(command))["multiply_adds"]
    if count is None or not entry.seconds:
        return ""
    peak = measure_peak() * job.threads
    return f"{2e-9 * count / statistics.median(entry.seconds) / peak:.0%} of {peak:.0f}"


def footprint_cells(job: Job) -> list[str]:
    costs = measure_footprints(job)
    starts = [costs[key] for key in ("cold", "warm", "litert", "tensorflow") if key in costs]
    return [
        f"{costs['library'].megabytes:.0f} / {costs['litert'].megabytes:.0f}",
        " / ".join(f"{cost.seconds:.2f}" for cost in starts),
    ]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="+", type=Path, help="TFLite files")
    parser.add_argument(
        "--against",
        help=f"also openvino-default, tvm, iree, or Tensorkiln's own {', '.join(VARIANTS)} "
        f"(default: {PEERS}, or none with --baseline)",
    )
    parser.add_argument(
        "--baseline", type=Path, help="race another build of Tensorkiln too: its build/python"
    )
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--rounds", type=int, default=9)
    parser.add_argument("--footprint", action="store_true", help="add memory and start-up time")
    parser.add_argument("--chart", type=Path, help="draw the speed-ups, as SVG or PNG")
    args = parser.parse_args()
    against = args.against or ("" if args.baseline else PEERS)
    args.against = against.split(",") if against else []
    if unknown := set(args.against) - set(ENGINES):
        parser.error(f"unknown engines {sorted(unknown)}; there are {list(ENGINES)}")
    if args.baseline and not any(args.baseline.glob("tensorkiln/_native*")):
        parser.error(f"{args.baseline} holds no built tensorkiln package")
    return args


def main() -> int:
    args = parse_arguments()
    names = [OURS, *args.against]
    comparisons = [Comparison("Speed-up", fastest_peer)] if args.against else []
    if args.baseline:
        names.append(BASELINE)
        comparisons.append(Comparison("Speed-up over the baseline", lambda each: each[BASELINE]))

    titles = [
        "Model",
        *(f"{name}, ms" for name in names),
        *(f"{comparison.title} (range)" for comparison in comparisons),
        "Share of peak GFLOP/s",
    ]
    if args.footprint:
        titles += ["MB: library / litert", "First result, s: cold / warm / litert / tensorflow"]
    print_titles(titles)
    kinds = {}
    must_be_right = (set(names) & {OURS, *VARIANTS}) - {"bfloat16"}
    is_ours_right = True
    for path in args.models:
        job = make_job(path, args.threads)
        entries = race(job, names, args.rounds, args.baseline)
        is_ours_right &= not any(entries[name].fault for name in must_be_right)
        label = path.parent.name if path.stem == "model" else f"{path.parent.name}/{path.stem}"
        kinds[label] = "int8" if has_integer_layers(job) else "float"
        verdicts = [comparison.add(label, entries) for comparison in comparisons]
        cells = [label, *map(cell, entries.values()), *verdicts, share_of_peak(job, entries[OURS])]
        print_row(cells + (footprint_cells(job) if args.footprint else []))
    print()
    for comparison in comparisons:
        comparison.print_means(kinds)
    if args.chart:
        draw_chart(comparisons[0].medians, args.chart)
    return 0 if is_ours_right else 1


if __name__ == "__main__":
    sys.exit(main())
