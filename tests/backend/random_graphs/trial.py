"""One seed, from drawing its graph to the report of a fault."""

from .build import build
from .check import find_fault, variants
from .recipe import Recipe
from .shrink import shrink


def try_seed(worker, seed, folder, shrinks=True):
    """Gives None if every variant agrees. Otherwise the report, whose model stays in `folder`."""
    recipe = Recipe.draw(seed)
    case = build(recipe, folder)
    for variant in variants(recipe):
        if fault := find_fault(worker, case, variant):
            break
    else:
        return None

    def fault_of(recipe, variant):
        return find_fault(worker, build(recipe, folder), variant)

    if shrinks:
        recipe, variant = shrink(recipe, variant, fault_of)
        fault = fault_of(recipe, variant) or f"{fault}, but not every time"
        case = build(recipe, folder)
    case.save_inputs()
    lines = [f"with {variant}", *case.listing, f"open axes: {case.open_axes}", f"see {folder}"]
    return "\n  ".join([f"seed {seed}: {fault}", *lines])
