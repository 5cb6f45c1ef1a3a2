import os
import subprocess
import sys
from pathlib import Path

import pytest

import tensorkiln


@pytest.fixture
def python(tmp_path):
    """Runs a script in a new process with an empty cache, and returns what it prints."""

    def run(script, *arguments, **variables):
        package = str(Path(tensorkiln.__file__).parent.parent)
        environment = os.environ | {"PYTHONPATH": package, "KILN_CACHE_DIR": tmp_path / "cache"}
        done = subprocess.run(
            [sys.executable, "-c", script, *arguments],
            env=environment | variables,
            cwd=tmp_path,
            capture_output=True,
            text=True,
            timeout=300,
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    return run
