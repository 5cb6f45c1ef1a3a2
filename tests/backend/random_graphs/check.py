"""Runs a case on every backend, with the planner's choices forced in turn."""

import numpy as np

import guarded
from native_runs import MODEL, TARGETS

from .recipe import Dice, Expected

SPEED_CHOICES = [
    {},
    {"fuse": 0},
    {"place": 0, "in_place": 0},
    {"bands": 1},
    {"bands": 3, "winograd": 0},
    {"bands": 2, "winograd": 4, "parallel": 1},
    {"winograd": 2, "block": 1},
    {"bands": 5, "winograd": 2, "parallel": 1},
    {"winograd": 4, "rows": 3, "vectors": 2},
    {"rows": 1, "vectors": 1, "parallel": 1},
    {"rows": 5, "vectors": 3, "lines": 0, "block": 2},
    {"rows": 4, "lines": 1, "parallel": 1},
    {"winograd": 2},
    {"paired": 1, "winograd": 0},
    {"paired": 1, "winograd": 4, "bands": 4},
    {"paired": 1, "vectors": 1, "lines": 0, "folded": 0},
    {"sparse": 1, "parallel": 1},
]
MODEL_CHOICES = [{"staged": 1}, {"staged": 1, "bands": 2, "block": 1, "parallel": 1}, {"staged": 0}]
SIZE_CHOICES = [
    {},
    {"bands": 1},
    {"fuse": 0, "parallel": 1},
    {"bands": 2, "winograd": 2},
    {"place": 0},
]
PLAINEST_CHOICES = {"fuse": 0, "place": 0, "in_place": 0, "bands": 0, "winograd": 0}
OLDER_TARGETS = TARGETS[1:] or ["aarch64"]
EXTENTS = ["fixed", "fixed", "bounded", "open"]


def variants(recipe):
    """The options of each way to run a recipe's graph. `extents` says what becomes of open axes."""

    def turn(items, offset=0):
        return items[(recipe.seed + offset) % len(items)]

    dice = Dice(recipe.seed, 3)
    speed = {"optimize": "speed", "choices": turn(SPEED_CHOICES), "target": turn(TARGETS)}
    if recipe.theme == "quantized" and dice.chance(0.6):
        # Integer Winograd is only for processors without products of bytes.
        speed |= {"choices": speed["choices"] | {"winograd": 2}, "target": dice.pick(OLDER_TARGETS)}
    elif recipe.theme == "sequences" and dice.chance(0.6):
        # Attention this small would fit one block.
        speed["choices"] = speed["choices"] | {"bands": dice.between(1, 12)}
    size = {"optimize": "size", "choices": turn(SIZE_CHOICES), "target": dice.pick(TARGETS)}
    c_speed = {"optimize": "speed", "choices": dice.pick(SPEED_CHOICES)}
    c_options = c_speed if dice.chance(0.25) else {"choices": dice.pick(SIZE_CHOICES)}
    found = [
        {"backend": "reference"},
        {"backend": "native", **speed, "extents": turn(EXTENTS)},
        {"backend": "native", **size, "extents": turn(EXTENTS, 2)},
        {"backend": "c", **c_options, "extents": dice.pick(EXTENTS)},
    ]
    if recipe.seed % 2 == 0:
        model = {"target": MODEL, "choices": turn(MODEL_CHOICES), "extents": dice.pick(EXTENTS)}
        found.append({"backend": "native", **model})
    if recipe.theme == "quantized":
        rounded = [{**dice.pick(found[1:3]), "exact": False}] if dice.chance(0.3) else []
        return [{**variant, "exact": True} for variant in found] + rounded
    return found


def shapes_of(case, extents):
    def declare(number, axis, extent):
        bounded = f"n{number}_{axis}:{extent + extent % 3}"
        return {"fixed": extent, "bounded": bounded, "open": None}[extents]

    return {
        name: [
            declare(number, axis, extent) if axis in case.open_axes[name] else extent
            for axis, extent in enumerate(array.shape)
        ]
        for number, (name, array) in enumerate(case.inputs.items())
        if case.open_axes[name]
    }


def compare(actual, expected):
    wanted = expected.array
    if (actual.dtype, actual.shape) != (wanted.dtype, wanted.shape):
        return f"is {actual.dtype}{actual.shape} instead of {wanted.dtype}{wanted.shape}"
    is_float = wanted.dtype.kind == "f"
    agree = np.isclose(actual, wanted, 0, expected.error, True) if is_float else actual == wanted
    if agree.all():
        return None
    place = tuple(np.argwhere(~np.asarray(agree))[0].tolist())
    return (
        f"differs in {np.count_nonzero(~agree)} of {wanted.size} elements, first at {place}: "
        f"{actual[place]} instead of {wanted[place]} +- {expected.error:.2g}"
    )


def find_fault(worker, case, variant):
    """Says what goes wrong, or gives None."""
    options = dict(variant)
    options["shapes"] = shapes_of(case, options.pop("extents", "fixed"))

    def run(**changes):
        return worker.run(case.path, case.inputs, outputs=list(case.outputs), **options | changes)

    expected = case.outputs
    try:
        if not options.get("exact", True):
            # These roundings are not TFLite's, but no choice of the plan may change them.
            plainest = run(choices=PLAINEST_CHOICES, optimize="speed")
            expected = {name: Expected(array) for name, array in plainest.items()}
        results = run()
    except guarded.FAILURES as error:
        return f"{type(error).__name__}: {error}"
    for name, wanted in expected.items():
        if difference := compare(results[name], wanted):
            return f"the output {name} {difference}"
    return None
