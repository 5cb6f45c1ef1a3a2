"""Saves a live Keras model or tf.function. Whoever has one has imported TensorFlow already."""

from __future__ import annotations

import re
import sys
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from ._native import Error


class Order(NamedTuple):
    """The names of the inputs and the outputs, as the live model takes and returns them."""

    inputs: list[str]
    outputs: list[str]
    has_dict: bool
    """Whether several inputs come in a dict or as keywords, and so have no order."""


def export(source: Any, folder: str) -> Order | None:
    """Writes a SavedModel."""
    tf = sys.modules.get("tensorflow")
    for package in ("keras", "tf_keras"):
        if isinstance(source, getattr(sys.modules.get(package), "Model", ())):
            return _export_keras(tf, sys.modules[package], source, folder)
    if tf is not None and isinstance(source, tf.types.experimental.ConcreteFunction):
        return _export_function(tf, source, folder)
    if tf is not None and isinstance(source, tf.types.experimental.PolymorphicFunction):
        try:
            concrete = source.get_concrete_function()
        except (TypeError, ValueError) as error:
            if getattr(source, "input_signature", None) is not None:
                raise
            raise Error(
                "the tf.function does not say what its inputs are\nhint: give it an "
                "input_signature, or pass function.get_concrete_function(tf.TensorSpec(...))"
            ) from error
        return _export_function(tf, concrete, folder)
    raise TypeError(
        f"expected a path, bytes, a Keras model or a tf.function, not {type(source).__name__}"
    )


def _export_keras(tf: Any, keras: Any, model: Any, folder: str) -> Order | None:
    if not model.built:
        raise Error(f"the Keras model '{model.name}' has no shapes yet\nhint: call it once first")
    if keras.backend.backend() != "tensorflow" or not getattr(model, "inputs", None):
        model.export(folder, **({"verbose": False} if keras.__name__ == "keras" else {}))
        return None
    is_sequential = isinstance(model, keras.Sequential)
    inputs = model.inputs[0] if is_sequential and len(model.inputs) == 1 else model.input
    specs = tf.nest.map_structure(lambda x: tf.TensorSpec(x.shape, x.dtype, x.name), inputs)
    if isinstance(specs, Mapping):
        specs = {
            key: tf.TensorSpec.from_spec(spec, key) if isinstance(spec, tf.TensorSpec) else spec
            for key, spec in specs.items()
        }
    concrete = tf.function(lambda x: model(x, training=False)).get_concrete_function(specs)
    return _export_function(tf, concrete, folder, getattr(model, "output_names", None))


def _export_function(
    tf: Any, concrete: Any, folder: str, output_names: list[str] | None = None
) -> Order:
    """A signature takes and returns flat tensors, so any nesting is undone."""
    structure = concrete.structured_input_signature
    leaves = tf.nest.flatten(structure)
    places = [i for i, leaf in enumerate(leaves) if isinstance(leaf, tf.TensorSpec)]
    inputs = _distinct(leaves[place].name or f"input_{i}" for i, place in enumerate(places))

    returned = concrete.structured_outputs
    count = sum(leaf is not None for leaf in tf.nest.flatten(returned))
    are_keyed = isinstance(returned, Mapping) and len(returned) == count
    if are_keyed:
        output_names = sorted(returned)
    if output_names is None or len(output_names) != count:
        output_names = [f"output_{i}" for i in range(count)]
    outputs = _distinct(map(str, output_names))

    # The keywords keep the file from recording an order that is only this function's.
    def flat(**tensors: Any) -> dict[str, Any]:
        given = {place: tensors[name] for place, name in zip(places, inputs, strict=True)}
        filled = [given.get(place, leaf) for place, leaf in enumerate(leaves)]
        arguments, keywords = tf.nest.pack_sequence_as(structure, filled)
        results = tf.nest.flatten(concrete(*arguments, **keywords))
        return dict(zip(outputs, (x for x in results if x is not None), strict=True))

    specs = {n: tf.TensorSpec.from_spec(leaves[p], n) for p, n in zip(places, inputs, strict=True)}
    module = tf.Module()
    module.flat = tf.function(flat, autograph=False)
    signature = module.flat.get_concrete_function(**specs)
    module.captured = list(signature.variables)
    tf.saved_model.save(module, folder, signature)
    return Order(inputs, [] if are_keyed else outputs, _has_dict(tf, structure))


def _has_dict(tf: Any, structure: Any) -> bool:
    """Whether tensors lie under more than one key of any dict."""
    if not isinstance(structure, Mapping | list | tuple):
        return False
    is_dict = isinstance(structure, Mapping)
    parts = list(structure.values() if isinstance(structure, Mapping) else structure)
    filled = [any(isinstance(x, tf.TensorSpec) for x in tf.nest.flatten(part)) for part in parts]
    return (is_dict and sum(filled) > 1) or any(_has_dict(tf, part) for part in parts)


def _distinct(names: Iterable[str]) -> list[str]:
    """Identifiers, which is what a signature keeps unchanged."""
    chosen: list[str] = []
    for name in names:
        word = re.sub(r"\W", "_", name.removesuffix(":0"), flags=re.ASCII)
        word = word if word[:1].isalpha() else f"tensor_{word}"
        while word in chosen:
            word += f"_{len(chosen)}"
        chosen.append(word)
    return chosen
