"""Random graphs agree with TensorFlow or TFLite as WebAssembly."""

import pytest

import tensorkiln
from random_graphs.build import build
from random_graphs.check import find_fault, variants
from random_graphs.recipe import Recipe


class Node:
    """Takes the place of a worker."""

    def run(self, path, inputs, **options):
        options |= {"target": "wasm32", "runner": ["node"]}
        return tensorkiln.load(path, **options).run(inputs)


@pytest.mark.parametrize("seed", range(8))
def test_random_graph(seed, tmp_path):
    recipe = Recipe.draw(seed)
    case = build(recipe, tmp_path)
    for variant in variants(recipe)[1:3]:
        assert find_fault(Node(), case, variant) is None, variant
