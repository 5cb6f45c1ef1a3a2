"""The programs of a model borrow their large weights from one pool, in memory and in the cache."""

import pickle
from pathlib import Path

import numpy as np
import pytest

import tensorkiln
from sample_models import write_graph

TABLE = np.arange(1 << 18, dtype=np.float32).reshape(-1, 64)


@pytest.fixture
def path(tmp_path):
    def build(tf):
        tf.gather(TABLE, tf.placeholder(tf.int32, (None,), "ids"), name="rows")

    write_graph(tmp_path / "table.pb", build)
    return tmp_path / "table.pb"


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("KILN_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache" / "libraries"


def look_up(model, count):
    ids = np.linspace(0, len(TABLE) - 1, count).astype(np.int32)
    np.testing.assert_array_equal(model(ids), TABLE[ids])
    return model


def size_of(folder):
    return sum(file.stat().st_size for file in folder.iterdir())


def test_the_cache_holds_them_once(path, cache):
    for count in range(1, 5):
        look_up(tensorkiln.load(path), count)
    assert len(list(cache.glob("*.so"))) == 4
    assert TABLE.nbytes < size_of(cache) < 1.25 * TABLE.nbytes


def test_a_model_maps_them_once(path, cache):
    model = tensorkiln.load(path)
    clones = [look_up(model.clone(), count) for count in (1, 2, 0)]
    (weights,) = cache.glob("*.weights")
    assert Path("/proc/self/maps").read_text().count(str(weights)) == 1
    del model, clones
    assert str(weights) not in Path("/proc/self/maps").read_text()


@pytest.mark.parametrize("damage", [None, lambda whole: whole[:99] + b"?" + whole[100:]])
def test_lost_or_damaged_weights_are_made_again(path, cache, damage):
    look_up(tensorkiln.load(path), 3)
    (weights,) = cache.glob("*.weights")
    whole = weights.read_bytes()
    weights.unlink()
    if damage:
        weights.write_bytes(damage(whole))
    look_up(tensorkiln.load(path), 3)
    assert weights.read_bytes() == whole


def test_a_model_outlives_its_cache(path, cache, kiln):
    model = look_up(tensorkiln.load(path), 3)
    kiln("cache", "clear")
    assert size_of(cache) == 0
    look_up(look_up(model, 3), 4)
    assert size_of(cache) > TABLE.nbytes


@pytest.mark.parametrize("limit", [0, TABLE.nbytes + 100])
def test_a_cache_without_room_for_all_of_a_program_holds_none(path, cache, monkeypatch, limit):
    monkeypatch.setenv("KILN_CACHE_BYTES", str(limit))
    look_up(look_up(tensorkiln.load(path), 1), 2)
    assert not list(cache.glob("*"))


def test_a_pickle_holds_them_once_beside_the_file(path, cache, tmp_path, monkeypatch):
    pickled = pickle.dumps(look_up(look_up(tensorkiln.load(path), 1), 2))
    assert len(pickled) < 2.25 * TABLE.nbytes
    monkeypatch.setenv("KILN_CACHE_DIR", str(tmp_path / "other"))
    look_up(look_up(pickle.loads(pickle.dumps(look_up(pickle.loads(pickled), 2))), 1), 5)
    assert not list((tmp_path / "other").rglob("*.so"))


def test_a_large_layer_is_packed_alike_for_any_number_of_rows(tmp_path, cache):
    weights = np.random.default_rng(0).standard_normal((768, 768), np.float32)

    def build(tf):
        tf.matmul(tf.placeholder(tf.float32, (None, 768), "x"), weights, name="y")

    write_graph(tmp_path / "dense.pb", build)
    for rows in (1, 13, 128, None):
        x = np.ones((rows or 5, 768), np.float32)
        model = tensorkiln.load(
            tmp_path / "dense.pb", shapes={"x": (rows, 768)}, choices={"staged": 0}
        )
        np.testing.assert_allclose(model(x), x @ weights, atol=1e-2)
    assert len(list(cache.glob("*.weights"))) == 1
