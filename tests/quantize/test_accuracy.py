"""What calibration gains, and the bound on the error."""

import re

import keras
import numpy as np
import pytest
import tensorflow as tf

from quantized import Quantized, error_of, normal, save_network

layers = keras.layers


@pytest.fixture
def uneven(tmp_path):
    """A network whose inner channels differ a hundredfold in size, as after batch normalisation."""
    network, path = save_network(
        tmp_path,
        lambda: [
            keras.Input((8, 8, 4), batch_size=1),
            layers.Conv2D(16, 1, activation="relu"),
            layers.DepthwiseConv2D(3),
            layers.Conv2D(4, 1),
        ],
    )
    gains = np.geomspace(1, 100, 16, dtype=np.float32)
    first, second = (layer.kernel for layer in network.layers[:2])
    first.assign(first * gains)
    second.assign(second / gains[:, None])
    network.save(path)
    return network, path


@pytest.fixture
def cancelling(tmp_path):
    """One layer of many has a large common part in its results, which the next takes out."""
    network, path = save_network(
        tmp_path,
        lambda: [keras.Input((32,), 1), *(layers.Dense(32, name=name) for name in "abcdef")],
    )
    loud, following = network.get_layer("c"), network.get_layer("d")
    loud.bias.assign(np.resize([60.0, -60.0], 32))
    following.bias.assign(-loud.bias.numpy() @ following.kernel.numpy())
    network.save(path)
    return network, path


def fresh_error(file, network):
    fresh = normal(64, *network.input_shape[1:], seed=1)
    return max(error_of(answer[:, 0], network(fresh[:, 0])) for answer in file.answers(fresh))


def test_uneven_channels_lose_far_less_than_with_tensorflows_converter(uneven):
    network, path = uneven
    samples = normal(64, 8, 8, 4)
    file = Quantized(path, samples)
    ours = fresh_error(file, network)
    converter = tf.lite.TFLiteConverter.from_keras_model(network)
    converter.optimizations = [tf.lite.Optimize.DEFAULT]
    converter.representative_dataset = lambda: ([x] for x in samples)
    file.path.write_bytes(converter.convert())
    assert ours < fresh_error(file, network) / 4


@pytest.mark.parametrize(("wide", "arithmetic"), [("float", "float32"), ("int16", "int16")])
def test_only_what_hurts_is_kept_wide(cancelling, wide, arithmetic):
    network, path = cancelling
    samples = normal(128, 32)
    assert fresh_error(Quantized(path, samples), network) > 0.03
    file = Quantized(path, samples, "--max-error", "2%", "--wide", wide)
    assert fresh_error(file, network) < 0.02
    assert [layer["arithmetic"] for layer in file.report["layers"]] == ["int8"] * 2 + [
        arithmetic
    ] * 2 + ["int8"] * 2
    assert [layer["kept_wide"] for layer in file.report["layers"]] == [
        False,
        False,
        True,
        True,
        False,
        False,
    ]


def test_wide_integers_run_in_micro(cancelling):
    network, path = cancelling
    file = Quantized(path, normal(128, 32), "--max-error", "2%", "--wide", "int16")
    fresh = normal(64, 32, seed=1)
    assert error_of(file.micro_answers(fresh)[:, 0], network(fresh[:, 0])) < 0.02


@pytest.mark.parametrize("scheme", ["int8", "16x8", "dynamic", "int4"])
def test_a_tight_bound_widens_the_weights(tmp_path, scheme):
    network, path = save_network(
        tmp_path, lambda: [keras.Input((64,), 1), layers.Dense(64, "relu6"), layers.Dense(64)]
    )
    file = Quantized(path, normal(64, 64) * 4, "--max-error", "0.03%", "--scheme", scheme)
    assert {layer["weights"] for layer in file.report["layers"]} == {"float16"}
    assert fresh_error(file, network) < 0.0003


def test_a_bound_that_cannot_be_met_names_one_that_can(kiln, tmp_path, cancelling):
    np.save(tmp_path / "x.npy", normal(32, 32))
    (tmp_path / "out.tflite").write_text("old")
    words = ["quantize", cancelling[1], "--data", "x.npy", "-o", "out.tflite", "--max-error"]
    message = kiln(*words, "0.00001%", status=1).stderr
    assert (tmp_path / "out.tflite").read_text() == "old"
    assert "Kept wide" in kiln(*words, re.search(r"--max-error (\S+)", message)[1]).stdout


def test_the_same_inputs_give_the_same_file(cancelling):
    def content(threads):
        words = ["--max-error", "2%", "--threads", threads]
        return Quantized(cancelling[1], normal(64, 32), *words).path.read_bytes()

    assert content("1") == content("2")
