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
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from chart import draw_chart
from engines import ENGINES, Arrays, Job, Run, expected_results, make_job
from footprint import measure_footprints

OURS = "tensorkiln"
BUILD = Path(__file__).parent.parent / "build"
SECONDS_PER_TURN = 0.15
# Long enough for the idle threads of the previous engine to stop spinning.
PAUSE_SECONDS = 0.25


@dataclass
class Entry:
    """One engine on one model."""

    run: Run | None = None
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


def time_turn(run: Run) -> float:
    """The median of the calls that fit in one turn, after one that warms the caches."""
    start = time.perf_counter()
    run()
    if (first := time.perf_counter() - start) > 3 * SECONDS_PER_TURN:
        return first  # Warm caches make no difference to so long a call.
    times: list[float] = []
    end = time.perf_counter() + SECONDS_PER_TURN
    while len(times) < 3 or time.perf_counter() < end:
        start = time.perf_counter()
        run()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def correct_peers(entries: dict[str, Entry]) -> list[Entry]:
    return [
        each for name, each in entries.items() if name not in (OURS, "exact") and not each.fault
    ]


def retire_stragglers(entries: dict[str, Entry]) -> None:
    """A peer that takes ten times as long as another needs no further rounds."""
    peers = correct_peers(entries)
    for peer in peers:
        if any(min(peer.seconds) > 10 * max(other.seconds) for other in peers):
            peer.run = None


def race(job: Job, names: list[str], rounds: int) -> dict[str, Entry]:
    expected = expected_results(job)
    is_quantised = any(array.dtype.kind in "iu" and array.itemsize <= 2 for array in expected)
    entries = {name: Entry() for name in names}
    for name, entry in entries.items():
        try:
            entry.run = ENGINES[name](job)
            if not is_right(entry.run(), expected, is_quantised, name == "exact"):
                entry.fault = "wrong"
        except Exception as error:  # Each peer has exceptions of its own.
            print(f"{name} fails on {job.path}: {str(error)[:200]}", file=sys.stderr)
            entry.run, entry.fault = None, "fails"
    for turn in range(rounds):
        for name in names[turn % len(names) :] + names[: turn % len(names)]:
            if run := entries[name].run:
                time.sleep(PAUSE_SECONDS if job.threads > 1 else 0)
                entries[name].seconds.append(time_turn(run))
        retire_stragglers(entries)
    return entries


def speedups(entries: dict[str, Entry]) -> list[float]:
    """Round by round, the time of the fastest correct peer over ours."""
    peers = [each for each in correct_peers(entries) if each.run]
    if entries[OURS].fault or not peers:
        return []
    fastest = min(peers, key=lambda each: statistics.median(each.seconds))
    return [a / b for a, b in zip(fastest.seconds, entries[OURS].seconds, strict=True)]


def cell(entry: Entry) -> str:
    if not entry.seconds:
        return entry.fault
    text = f"{1e3 * statistics.median(entry.seconds):.3g}"
    return f"{text} ({entry.fault})" if entry.fault else text


def measure_peak() -> float:
    """The GFLOP/s of one core, now."""
    program = BUILD / "peak"
    source = Path(__file__).with_name("peak.c")
    subprocess.run(["clang-19", "-O2", "-march=native", source, "-o", program], check=True)
    return statistics.median(float(subprocess.check_output([program])) for _ in range(5))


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


def print_row(cells: list[str]) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="+", type=Path, help="TFLite files")
    parser.add_argument(
        "--against",
        default="litert,onnxruntime,openvino",
        help="also tvm, iree, or exact for Tensorkiln with --exact (default: %(default)s)",
    )
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--rounds", type=int, default=9)
    parser.add_argument("--footprint", action="store_true", help="add memory and start-up time")
    parser.add_argument("--chart", type=Path, help="draw the speed-ups, as SVG or PNG")
    args = parser.parse_args()
    names = [OURS, *args.against.split(",")]
    if unknown := set(names) - set(ENGINES):
        parser.error(f"unknown engines {sorted(unknown)}; there are {list(ENGINES)}")

    titles = [
        "Model",
        *(f"{name}, ms" for name in names),
        "Speed-up (range)",
        "Share of peak GFLOP/s",
    ]
    if args.footprint:
        titles += ["MB: library / litert", "First result, s: cold / warm / litert / tensorflow"]
    print_row(titles)
    print("|---" * len(titles) + "|")
    medians = {}
    is_ours_right = True
    for path in args.models:
        job = make_job(path, args.threads)
        entries = race(job, names, args.rounds)
        is_ours_right &= not any(entries[name].fault for name in {OURS, "exact"} & set(names))
        label = path.parent.name if path.stem == "model" else f"{path.parent.name}/{path.stem}"
        verdict = "none"
        if ratios := speedups(entries):
            medians[label] = statistics.median(ratios)
            verdict = f"{medians[label]:.2f} ({min(ratios):.2f} to {max(ratios):.2f})"
        cells = [label, *map(cell, entries.values()), verdict, share_of_peak(job, entries[OURS])]
        print_row(cells + (footprint_cells(job) if args.footprint else []))
    if medians:
        mean = statistics.geometric_mean(medians.values())
        print(f"\nGeometric mean of the speed-ups: {mean:.2f}")
    if args.chart:
        draw_chart(medians, args.chart)
    return 0 if is_ours_right else 1


if __name__ == "__main__":
    sys.exit(main())
