"""Random graphs agree with TensorFlow or TFLite as WebAssembly, and on microcontrollers."""

import pytest

import tensorkiln
from random_graphs.build import build
from random_graphs.check import find_fault, variants
from random_graphs.recipe import Recipe
from sample_models import EMULATE


class Runner:
    """Takes the place of a worker."""

    def __init__(self, target, *command):
        self.options = {"target": target, "runner": list(command)}

    def run(self, path, inputs, **options):
        return tensorkiln.load(path, **options | self.options).run(inputs)


@pytest.mark.parametrize("seed", range(8))
def test_random_graph(seed, tmp_path):
    recipe = Recipe.draw(seed)
    case = build(recipe, tmp_path)
    core = ["cortex-m0plus", "cortex-m4", "cortex-m55"][seed % 3]
    for variant in variants(recipe)[1:3]:
        assert find_fault(Runner("wasm32", "node"), case, variant) is None, variant
        # There is no heap for open extents.
        bounded = variant | ({"extents": "bounded"} if variant["extents"] == "open" else {})
        assert find_fault(Runner(core, str(EMULATE), core), case, bounded) is None, bounded
