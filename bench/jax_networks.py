"""Times networks that JAX has exported against the same networks from Keras."""

import argparse
import functools
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import keras
import numpy as np
import tensorflow as tf
from jax.experimental import jax2tf

import tensorkiln
from timing import milliseconds, print_row, print_titles, ratios, take_turns, with_range

# A Keras model, and the same function of its input and of the next of its weights.
Pair = tuple[keras.Model, Callable[[Any, Callable[[], Any]], Any]]


def convolutions() -> Pair:
    """Four stages of two 3x3 layers and a pool, on 96x96 pixels."""
    widths = (32, 64, 128, 256)
    stages = [
        layer
        for width in widths
        for layer in (
            keras.layers.Conv2D(width, 3, padding="same", activation="relu"),
            keras.layers.Conv2D(width, 3, padding="same", activation="relu"),
            keras.layers.MaxPooling2D(),
        )
    ]
    head = [keras.layers.GlobalAveragePooling2D(), keras.layers.Dense(10, activation="softmax")]

    def function(x: Any, weight: Callable[[], Any]) -> Any:
        layout = ("NHWC", "HWIO", "NHWC")
        for _ in widths:
            for _ in range(2):
                x = jax.lax.conv_general_dilated(x, weight(), (1, 1), "SAME", None, None, layout)
                x = jax.nn.relu(x + weight())
            x = jax.lax.reduce_window(x, -jnp.inf, jax.lax.max, (1, 2, 2, 1), (1, 2, 2, 1), "VALID")
        return jax.nn.softmax(x.mean((1, 2)) @ weight() + weight())

    return keras.Sequential([keras.Input((96, 96, 3), 1), *stages, *head]), function


def attention() -> Pair:
    """Four encoder blocks of 4 heads, on 128 tokens of 256 numbers."""
    blocks = 4
    tokens = y = keras.Input((128, 256), 1)
    for _ in range(blocks):
        normal = keras.layers.LayerNormalization(epsilon=1e-6)(y)
        y = y + keras.layers.MultiHeadAttention(4, 64)(normal, normal)
        normal = keras.layers.LayerNormalization(epsilon=1e-6)(y)
        y = y + keras.layers.Dense(256)(keras.layers.Dense(1024, activation="relu")(normal))

    def function(x: Any, weight: Callable[[], Any]) -> Any:
        def normalize(x: Any) -> Any:
            spread = jax.lax.rsqrt(x.var(-1, keepdims=True) + 1e-6)
            return (x - x.mean(-1, keepdims=True)) * spread * weight() + weight()

        for _ in range(blocks):
            normal = normalize(x)
            q, k, v = (jnp.einsum("btd,dhe->bthe", normal, weight()) + weight() for _ in range(3))
            shares = jax.nn.softmax(jnp.einsum("bqhe,bkhe->bhqk", q / 8, k))
            mixed = jnp.einsum("bhqk,bkhe->bqhe", shares, v)
            x = x + (jnp.einsum("bqhe,hed->bqd", mixed, weight()) + weight())
            x = x + (jax.nn.relu(normalize(x) @ weight() + weight()) @ weight() + weight())
        return x

    return keras.Model(tokens, y), function


def race(build: Callable[[], Pair], folder: Path, rounds: int) -> list[str]:
    keras.utils.set_random_seed(0)
    network, function = build()
    generator = np.random.default_rng(0)
    # Constant ones and zeros would be simplified away.
    weights = [x + generator.normal(0, 0.01, x.shape).astype("f4") for x in network.get_weights()]
    network.set_weights(weights)
    network.save(folder / "model.keras")
    converted = jax2tf.convert(lambda x: function(x, iter(weights).__next__))
    traced = tf.function(converted, autograph=False)
    signature = traced.get_concrete_function(tf.TensorSpec(network.input_shape))
    tf.saved_model.save(tf.Module(), str(folder / "jax"), signature)

    x = generator.random(network.input_shape, np.float32)
    runs = [functools.partial(tensorkiln.load(folder / name), x) for name in ("model.keras", "jax")]
    np.testing.assert_allclose(runs[1](), runs[0](), atol=1e-3)
    from_keras, from_jax = take_turns(runs, rounds)
    times = [milliseconds(from_keras), milliseconds(from_jax)]
    return [build.__name__.capitalize(), *times, with_range(ratios(from_jax, from_keras))]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=7)
    arguments = parser.parse_args()
    print_titles(["Network", "From Keras, ms", "From JAX, ms", "Ratio"])
    for build in (convolutions, attention):
        with tempfile.TemporaryDirectory() as folder:
            print_row(race(build, Path(folder), arguments.rounds))


if __name__ == "__main__":
    main()
