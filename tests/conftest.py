import os
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, settings

import checks

pytest_plugins = ["sample_models"]

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")

KILN = Path(__file__).parent.parent / "build" / "bin" / "kiln"


def pytest_collection_modifyitems(items):
    items.sort(key=lambda item: "tensorflow_ops_run" in getattr(item, "fixturenames", ()))


@pytest.fixture(scope="session", autouse=True)
def private_folders(tmp_path_factory):
    """Temporary files stay in pytest's folder, where scripts/fuzz finds its seeds."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(tempfile, "tempdir", str(tmp_path_factory.mktemp("temporary")))
        patch.setenv("KILN_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(autouse=True)
def seed_random_arrays():
    checks.reseed()


@pytest.fixture(params=checks.BACKENDS)
def backend(request):
    """Runs the test once on each backend."""
    return request.param


@pytest.fixture
def kiln(tmp_path):
    """Runs the program in the test's folder, and checks its exit status.

    `memory` and `file_size` cap its address space and the files that it writes, in bytes. `under`
    is a command to start it with.
    """

    def run(*words, status=0, memory=None, file_size=None, under=()):
        caps = [f"--{name}={cap}" for name, cap in [("as", memory), ("fsize", file_size)] if cap]
        command = [*under, *(["prlimit", *caps] if caps else []), KILN, *map(str, words)]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=300)
        assert done.returncode == status, done.stdout + done.stderr
        return done

    return run


@pytest.fixture
def kiln_run(kiln, tmp_path):
    """Calls `kiln run` on arrays, with an archive for each dict, and returns the saved results."""

    def run(model, *words):
        command = ["run", model, "--save", "results.npz"]
        if not any(str(word).startswith("--backend") for word in words):
            command += ["--backend", checks.BACKENDS[-1]]
        for index, word in enumerate(words):
            if isinstance(word, dict):
                np.savez(tmp_path / f"step{index}.npz", **word)
                command += ["--inputs", f"step{index}.npz"]
            else:
                command.append(word)
        kiln(*command)
        with np.load(tmp_path / "results.npz") as results:
            return dict(results)

    return run


@pytest.fixture
def tensorflow_ops_run(request):
    """The TensorFlow ops that tests have checked. A test that asks for them runs last."""
    folder = request.path.parent
    chosen = {item.path for item in request.session.items}
    is_filtered = request.config.getoption("keyword") or request.config.getoption("lf", False)
    if is_filtered or not chosen >= set(folder.glob("test_*.py")):
        pytest.skip(f"needs all the tests of {folder.name}/ to run")
    from differential import OPS_RUN

    return OPS_RUN
