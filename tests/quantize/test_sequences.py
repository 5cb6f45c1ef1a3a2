"""Loops, attention and state."""

import keras
import numpy as np
import pytest
import tensorflow as tf

import tensorkiln
from quantized import Quantized, error_of, normal, save_network
from sample_models import EMULATE

layers = keras.layers
ON_A_BOARD = {"target": "cortex-m4", "runner": [str(EMULATE), "cortex-m4"]}


@pytest.mark.parametrize("sequences", [False, True])
@pytest.mark.parametrize("kind", ["LSTM", "GRU"])
def test_a_recurrent_layer_becomes_integers(tmp_path, kind, sequences):
    network, path = save_network(
        tmp_path,
        lambda: [
            keras.Input((12, 6), batch_size=1),
            getattr(layers, kind)(24, return_sequences=sequences),
            layers.Dense(4),
        ],
    )
    file = Quantized(path, normal(256, 12, 6))
    assert file.arithmetic() <= {"int8", "int16"}
    assert file.types_of("FULLY_CONNECTED", operand=1) == {"INT8"}
    assert "DEQUANTIZE" not in file.ops(subgraph=2)
    fresh = normal(8, 12, 6, seed=1)
    expected = np.stack([network(x) for x in fresh])
    board = tensorkiln.load(file.path, **ON_A_BOARD)
    for answer in [*file.answers(fresh), file.micro_answers(fresh), [board(x) for x in fresh]]:
        assert error_of(answer, expected) < 0.015


def test_a_sequence_may_have_another_length_than_the_samples(tmp_path):
    network, path = save_network(
        tmp_path,
        lambda: [keras.Input((None, 6), batch_size=1), layers.Bidirectional(layers.GRU(16))],
    )
    file = Quantized(path, normal(48, 10, 6))
    assert file.types_of("FULLY_CONNECTED", operand=1) == {"INT8"}
    fresh = normal(8, 17, 6, seed=1)
    for answer in file.answers(fresh):
        assert error_of(answer, np.stack([network(x) for x in fresh])) < 0.015


def test_attention_with_a_mask(tmp_path):
    keras.utils.set_random_seed(0)
    x = keras.Input((10, 32), batch_size=1)
    y = layers.LayerNormalization()(
        x + layers.MultiHeadAttention(2, 16)(x, x, use_causal_mask=True)
    )
    network = keras.Model(x, layers.Dense(8, "gelu")(y))
    network.save(tmp_path / "network.keras")
    file = Quantized(tmp_path / "network.keras", normal(48, 10, 32))
    assert "INT8" in file.types_of("BATCH_MATMUL")
    fresh = normal(8, 10, 32, seed=1)
    for answer in file.answers(fresh):
        assert error_of(answer, np.stack([network(x) for x in fresh])) < 0.015


def test_samples_are_steps_for_a_model_with_state(tmp_path):
    """The total grows far beyond what any one sample shows."""
    module = tf.Module()
    module.total = tf.Variable(tf.zeros([1, 4]))
    step = lambda x: module.total.assign(0.9 * module.total + x)  # noqa: E731
    tf.saved_model.save(
        module, tmp_path / "m", tf.function(step, [tf.TensorSpec([1, 4])], autograph=False)
    )
    file = Quantized(tmp_path / "m", 1 + 0.1 * normal(128, 4))
    assert "float32" not in file.arithmetic()
    fresh = 1 + 0.1 * normal(40, 4, seed=1)
    expected = np.stack([step(x).numpy() for x in fresh])
    for answer in [*file.answers(fresh), file.micro_answers(fresh)]:
        assert error_of(answer, expected) < 0.01
