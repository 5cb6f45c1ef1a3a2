"""Times an engine, in this process or in one that has another build of Tensorkiln."""

import os
import pickle
import statistics
import subprocess
import sys
import time
from pathlib import Path
from typing import Any, Protocol

from engines import ENGINES, Arrays, Job

SECONDS_PER_TURN = 0.15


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
        """The median of the calls that fit in one turn, after one that warms the caches."""
        run = self.run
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
