"""What a new process spends to get its first result from a model."""

import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np

import tensorkiln
from engines import Job
from peer_files import saved_model_of


@dataclass(frozen=True)
class Cost:
    seconds: float
    megabytes: float


def measure_footprints(job: Job) -> dict[str, Cost]:
    """By "cold" and "warm" for Tensorkiln's cache, "library" for one that is compiled for size,
    "litert", and "tensorflow" if a saved_model folder lies beside the model."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        shapes = {key: array.shape for key, array in job.inputs.items()}
        order = [tensor.name for tensor in tensorkiln.load(job.path, shapes=shapes).inputs]
        np.savez(folder / "inputs.npz", **{key: job.inputs[key] for key in order})
        tensorkiln.compile(job.path, folder / "libmodel.so", optimize="size", shapes=shapes)

        def cost(runner: str, model: Path) -> Cost:
            script = Path(__file__).with_name("first_result.py")
            command = [sys.executable, str(script), runner, str(model), str(folder / "inputs.npz")]
            environment = os.environ | {"KILN_CACHE_DIR": str(folder / "cache")}
            start = time.perf_counter()
            done = subprocess.run(command, env=environment, capture_output=True, check=True)
            return Cost(time.perf_counter() - start, float(done.stdout))

        def quickest(runner: str, model: Path) -> Cost:
            return min((cost(runner, model) for _ in range(3)), key=lambda each: each.seconds)

        costs = {
            "cold": cost("tensorkiln", job.path),
            "warm": quickest("tensorkiln", job.path),
            "library": cost("library", folder / "libmodel.so"),
            "litert": quickest("litert", job.path),
        }
        if saved := saved_model_of(job.path):
            costs["tensorflow"] = cost("tensorflow", saved)
        return costs
