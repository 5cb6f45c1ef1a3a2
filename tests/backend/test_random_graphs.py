"""Random graphs agree with TensorFlow or TFLite on every backend, and stay in their buffers.

scripts/check_random_graphs tries many more.
"""

import numpy as np
import pytest

from random_graphs.build import build
from random_graphs.check import find_fault
from random_graphs.recipe import Recipe
from random_graphs.shrink import shrink
from random_graphs.trial import try_seed


@pytest.mark.parametrize("seed", range(28))
def test_random_graph(worker, seed, tmp_path):
    report = try_seed(worker, seed, tmp_path)
    assert report is None, report


@pytest.mark.parametrize("theme", ["images", "quantized"])
def test_one_wrong_element_is_found(worker, theme, tmp_path):
    case = build(Recipe(0, theme, (1, 6, 5, 8), (1, 2, 3)), tmp_path)
    variant = {"backend": "reference", "exact": True}
    assert find_fault(worker, case, variant) is None
    expected = next(iter(case.outputs.values()))
    array = expected.array = expected.array.copy()
    array.flat[-1] = array.flat[-1] + np.float32(0.01) if theme == "images" else array.flat[-1] ^ 1
    assert "differs in 1 of" in find_fault(worker, case, variant)


def test_a_failure_shrinks_to_its_cause():
    def fails(recipe, variant):
        return (
            {4, 17} <= set(recipe.steps) and recipe.shape[1] > 2 and "bands" in variant["choices"]
        )

    recipe = Recipe(0, "images", (2, 24, 9, 16), tuple(range(30)))
    variant = {"choices": {"fuse": 0, "bands": 2}, "extents": "open"}
    assert shrink(recipe, variant, fails) == (
        Recipe(0, "images", (1, 3, 1, 1), (4, 17)),
        {"choices": {"bands": 2}, "extents": "fixed"},
    )
