"""Times engines, in this process or in one that has another build, and prints tables."""

import os
import pickle
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, Protocol

from engines import ENGINES, Arrays, Job

SECONDS_PER_TURN = 0.15


def time_turn(run: Callable[[], object], seconds: float = SECONDS_PER_TURN) -> float:
    """The median of the calls that fit in one turn, after one that warms the caches."""
    start = time.perf_counter()
    run()
    if (first := time.perf_counter() - start) > 3 * seconds:
        return first  # Warm caches make no difference to so long a call.
    times: list[float] = []
    end = time.perf_counter() + seconds
    while len(times) < 3 or time.perf_counter() < end:
        start = time.perf_counter()
        run()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def take_turns(
    runs: Sequence[Callable[[], object]], rounds: int, seconds: float = SECONDS_PER_TURN
) -> list[list[float]]:
    """For each run, its time in each of the interleaved rounds."""
    times = [[time_turn(run, seconds) for run in runs] for _ in range(rounds)]
    return [list(column) for column in zip(*times, strict=True)]


def ratios(times: Sequence[float], others: Sequence[float]) -> list[float]:
    return [a / b for a, b in zip(times, others, strict=True)]


def with_range(values: Sequence[float]) -> str:
    return f"{statistics.median(values):.2f} ({min(values):.2f} to {max(values):.2f})"


def milliseconds(times: Sequence[float]) -> str:
    return f"{1e3 * statistics.median(times):.3g}"


def print_row(cells: Sequence[str]) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


def print_titles(titles: Sequence[str]) -> None:
    print_row(titles)
    print("|---" * len(titles) + "|")


class Runner(Protocol):
    def results(self) -> Arrays: ...

    def time_turn(self) -> float: ...

    def close(self) -> None: ...


class LocalRunner:
    def __init__(self, engine: str, job: Job) -> None:
        self.run = ENGINES[engine](job)

    def results(self) -> Arrays:
        return self.run()

    def time_turn(self) -> float:
        return time_turn(self.run)

    def close(self) -> None:
        pass


class BuildRunner:
    """The Tensorkiln in a build's `python` folder. Two builds cannot share a process, so this
    starts one, which does its own timing and sleeps between turns."""

    def __init__(self, folder: Path, job: Job) -> None:
        self.process = subprocess.Popen(
            [sys.executable, __file__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | {"PYTHONPATH": str(folder)},
        )
        self._ask(job)

    def results(self) -> Arrays:
        return list(self._ask("results"))

    def time_turn(self) -> float:
        return float(self._ask("time_turn"))

    def close(self) -> None:
        self.process.communicate()

    def _ask(self, question: Job | str) -> Any:
        assert self.process.stdin and self.process.stdout
        pickle.dump(question, self.process.stdin)
        self.process.stdin.flush()
        return pickle.load(self.process.stdout)


def serve() -> None:
    """The other end of a BuildRunner: takes a job, and then the names of methods to call."""

    def answer(value: object) -> None:
        pickle.dump(value, sys.stdout.buffer)
        sys.stdout.buffer.flush()

    runner = LocalRunner("tensorkiln", pickle.load(sys.stdin.buffer))
    answer(None)
    while sys.stdin.buffer.peek():  # type: ignore[union-attr]
        answer(getattr(runner, pickle.load(sys.stdin.buffer))())


if __name__ == "__main__":
    serve()
