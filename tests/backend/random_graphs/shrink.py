"""Reduces a failing recipe and variant until no simpler pair fails."""

from dataclasses import replace


def fewer_steps(recipe, variant):
    length = len(recipe.steps)
    while length := length // 2:
        for start in reversed(range(0, len(recipe.steps), length)):
            steps = recipe.steps[:start] + recipe.steps[start + length :]
            yield replace(recipe, steps=steps), variant


def fewer_options(recipe, variant):
    if variant.get("extents", "fixed") != "fixed":
        yield recipe, variant | {"extents": "fixed"}
    for name in variant.get("choices", ()):
        choices = {key: value for key, value in variant["choices"].items() if key != name}
        yield recipe, variant | {"choices": choices}


def smaller_input(recipe, variant):
    for axis, extent in enumerate(recipe.shape):
        for smaller in sorted({1, extent // 2} & set(range(1, extent))):
            shape = (*recipe.shape[:axis], smaller, *recipe.shape[axis + 1 :])
            yield replace(recipe, shape=shape), variant


def shrink(recipe, variant, fails):
    """`fails` takes a recipe and a variant."""
    for simplify in (fewer_steps, fewer_options, smaller_input, fewer_steps):
        while simpler := next((pair for pair in simplify(recipe, variant) if fails(*pair)), None):
            recipe, variant = simpler
    return recipe, variant
