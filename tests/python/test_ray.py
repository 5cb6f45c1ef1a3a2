import csv
import os
import runpy
import sys
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
from PIL import ExifTags, Image

import tensorkiln
from checks import random
from sample_models import DIGITS

EXAMPLE = Path(__file__).parents[2] / "examples/ray/score_images.py"

# Whoever compiles a model stores it in the cache, so a worker's own cache shows whether it did.
SCRIPT = """
import os, runpy, sys, tempfile
import ray, tensorkiln

def give_own_cache():
    os.environ["KILN_CACHE_DIR"] = tempfile.mkdtemp(dir=workers)

@ray.remote
def load_afresh(path):
    tensorkiln.Interpreter(path).allocate_tensors()

def count_compilations():
    return sum(name.endswith(".so") for _, _, names in os.walk(workers) for name in names)

workers = os.path.abspath("workers")
os.mkdir(workers)
del sys.argv[0]
with tempfile.TemporaryDirectory() as short_path_for_sockets:
    ray.init(
        "local",
        num_cpus=3,
        include_dashboard=False,
        object_store_memory=100 << 20,
        runtime_env={"worker_process_setup_hook": give_own_cache},
        _temp_dir=short_path_for_sockets,
    )
    try:
        assert ray.util.get_node_ip_address() == "127.0.0.1"
        runpy.run_path(sys.argv[0], run_name="__main__")
        in_example = count_compilations()
        ray.get(load_afresh.remote(sys.argv[1]))
        print("compilations:", in_example, count_compilations())
    finally:
        ray.shutdown()
"""


def keep_ray_on_this_machine(home):
    """Even without usage statistics, Ray asks cloud providers' metadata servers where it is, unless
    a cluster's configuration says so. And it finds its own address by routing to a public one."""
    (home / "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
    return {"HOME": home, "RAY_USAGE_STATS_ENABLED": "0", "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}


def test_workers_score_images_without_compiling(python, tmp_path):
    (tmp_path / "images").mkdir()
    images = {f"{i}.png": random(8, 8, dtype=np.uint8, low=0, high=256) for i in range(100)}
    for name, pixels in images.items():
        Image.fromarray(pixels).save(tmp_path / "images" / name)
    turned = Image.Exif()
    turned[ExifTags.Base.Orientation] = 6
    Image.fromarray(np.rot90(images["0.png"])).save(tmp_path / "images/0.png", exif=turned)
    Image.fromarray(images["1.png"] * np.uint16(257)).save(tmp_path / "images/1.png")

    words = [EXAMPLE, DIGITS, tmp_path / "images", tmp_path / "scores"]
    printed = python(SCRIPT, *words, **keep_ray_on_this_machine(tmp_path))
    assert "compilations: 0 1" in printed

    rows = [
        row
        for file in (tmp_path / "scores").glob("*.csv")
        for row in csv.DictReader(file.read_text().splitlines())
    ]
    assert sorted(Path(row["path"]).name for row in rows) == sorted(images)
    model = tensorkiln.load(DIGITS, backend="reference")
    for row in rows:
        scores = model(np.float32(images[Path(row["path"]).name] / 255).reshape(1, 8, 8, 1))
        assert int(row["label"]) == scores.argmax()
        assert abs(float(row["score"]) - scores.max()) < 1e-4


@pytest.mark.parametrize(("chosen", "expected"), [(None, "0"), ("1", "1")])
def test_usage_reports_are_off_unless_the_user_turns_them_on(monkeypatch, chosen, expected):
    seen = []
    stand_in = mock.Mock()
    stand_in.init = lambda **_: seen.append(os.environ.get("RAY_USAGE_STATS_ENABLED"))
    monkeypatch.setitem(sys.modules, "ray", stand_in)
    monkeypatch.setattr(sys, "argv", [str(EXAMPLE), str(DIGITS), "images", "scores"])
    with mock.patch.dict(os.environ, RAY_USAGE_STATS_ENABLED=chosen or ""):
        if chosen is None:
            del os.environ["RAY_USAGE_STATS_ENABLED"]
        runpy.run_path(str(EXAMPLE), run_name="__main__")
    assert seen == [expected]
