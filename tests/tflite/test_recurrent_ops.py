import numpy as np
import pytest

import tensorkiln
from checks import assert_close, reseed
from flat_model import ACTIVATIONS, Kind

BATCH, TIME, FEATURES, CELLS = 2, 4, 5, 6
TANH = {"fusedActivationFunction": ACTIVATIONS.TANH}
WEIGHTS = ["float", "symmetric", "asymmetric"]
# A hybrid layer's next input may round the other way after a difference in the last bit.
HYBRID_TOLERANCE = 1e-3


def matrix(model, weights, *shape):
    if weights == "float":
        return model.weights(*shape)
    return model.weights(*shape, kind=Kind("int8", 0.006), low=-127, high=128)


def mode(weights):
    return {"asymmetricQuantizeInputs": weights == "asymmetric"}


def check(model, weights):
    model.check(None if weights == "float" else HYBRID_TOLERANCE)


def sequence(model, time_major, features=FEATURES, **options):
    shape = (TIME, BATCH) if time_major else (BATCH, TIME)
    return model.input(*shape, features, **options)


def rnn_operands(model, weights):
    matrices = [matrix(model, weights, CELLS, depth) for depth in [FEATURES, CELLS]]
    return [*matrices, model.weights(CELLS), model.variable(BATCH, CELLS)]


@pytest.mark.parametrize("weights", WEIGHTS)
def test_rnn(stateful, weights):
    for activation in [ACTIVATIONS.RELU, ACTIVATIONS.TANH, ACTIVATIONS.SIGN_BIT]:
        operands = [stateful.input(BATCH, FEATURES), *rnn_operands(stateful, weights)]
        stateful.op("RNN", *operands, fusedActivationFunction=activation, **mode(weights))
    for time_major in [False, True]:
        x = sequence(stateful, time_major, open_axes=[0 if time_major else 1])
        options = {"timeMajor": time_major, **TANH, **mode(weights)}
        stateful.op("UNIDIRECTIONAL_SEQUENCE_RNN", x, *rnn_operands(stateful, weights), **options)
    check(stateful, weights)


@pytest.mark.parametrize("weights", WEIGHTS)
def test_bidirectional_rnn(stateful, weights):
    # TFLite is no oracle for the rest: its hybrid kernel runs a time-major sequence once for each
    # step, and its batch-major kernels ignore a bare auxiliary input.
    variants = [(0, 0, None), (0, 1, None)]
    if weights == "float":
        variants += [(0, 0, "weighted"), (1, 1, "weighted"), (1, 0, "bare")]
    for time_major, merge, auxiliary in variants:
        operands = [sequence(stateful, time_major)]
        operands += rnn_operands(stateful, weights) + rnn_operands(stateful, weights)
        operands.append(sequence(stateful, time_major) if auxiliary else None)
        for _ in range(2):
            is_weighted = auxiliary == "weighted"
            operands.append(matrix(stateful, weights, CELLS, FEATURES) if is_weighted else None)
        options = {"timeMajor": time_major, "mergeOutputs": merge, **TANH, **mode(weights)}
        out = ["float32"] * (2 - merge)
        stateful.op("BIDIRECTIONAL_SEQUENCE_RNN", *operands, out=out, **options)
    check(stateful, weights)


def lstm_weights(model, weights, parts="", peephole=None, bias=None):
    """The 17 tensors from the input weights to the projection's bias, and the output's width."""
    outputs = 4 if "projection" in parts and peephole is None else CELLS
    peephole = peephole or (lambda: matrix(model, weights, CELLS))
    bias = bias or model.weights
    gates = ["coupled" not in parts, True, True, True]
    tensors = [matrix(model, weights, CELLS, FEATURES) if gate else None for gate in gates]
    tensors += [matrix(model, weights, CELLS, outputs) if gate else None for gate in gates]
    tensors += [peephole() if gate and "peephole" in parts else None for gate in gates[:3]]
    tensors += [bias(CELLS) if gate else None for gate in gates]
    if "projection" in parts:
        return [*tensors, matrix(model, weights, outputs, CELLS), bias(outputs)], outputs
    return [*tensors, None, None], outputs


def lstm_norms(parts, make):
    gates = ["coupled" not in parts, True, True, True]
    return [make() if gate and "norm" in parts else None for gate in gates]


LSTM_PARTS = ["", "coupled peephole", "projection norm", "coupled peephole projection norm"]


def add_lstms(model, make_operands, kind="float32", **options):
    for index, parts in enumerate(LSTM_PARTS):
        clips = {"cellClip": 0.8, "projClip": 0.6} if index % 2 else {}
        x = model.input(BATCH, FEATURES, kind=kind)
        model.op("LSTM", x, *make_operands(parts), **TANH, **clips, **options)
        x = sequence(model, index > 1, kind=kind)
        settings = {"timeMajor": index > 1, **TANH, **clips, **options}
        model.op("UNIDIRECTIONAL_SEQUENCE_LSTM", x, *make_operands(parts), **settings)


@pytest.mark.parametrize("weights", WEIGHTS)
def test_lstm(stateful, weights):
    def operands(parts):
        tensors, outputs = lstm_weights(stateful, weights, parts)
        state = [stateful.variable(BATCH, outputs), stateful.variable(BATCH, CELLS)]
        return [*tensors, *state, *lstm_norms(parts, lambda: stateful.weights(CELLS))]

    add_lstms(stateful, operands, **mode(weights))
    x = stateful.input(BATCH, FEATURES)
    stateful.op("LSTM", x, *operands("")[:19], **TANH, **mode(weights))
    check(stateful, weights)


@pytest.mark.parametrize("cell_power", [-11, -13, -9])
def test_integer_lstm(stateful, cell_power):
    output = Kind("int8", 1 / 140, -3)

    def operands(parts):
        tensors, outputs = lstm_weights(
            stateful,
            "symmetric",
            parts,
            peephole=lambda: stateful.weights(CELLS, kind=Kind("int16", 2**-15)),
            bias=lambda size: stateful.weights(
                size, kind=Kind("int32", 1e-4), low=-5000, high=5000
            ),
        )
        state = [stateful.variable(BATCH, outputs, kind=output)]
        state.append(stateful.variable(BATCH, CELLS, kind=Kind("int16", 2.0**cell_power)))
        norms = lstm_norms(parts, lambda: stateful.weights(CELLS, kind=Kind("int16", 4e-5)))
        return [*tensors, *state, *norms]

    intermediates = [Kind("int16", scale) for scale in [2e-4, 3e-4, 1.5e-4, 2.5e-4]]
    intermediates.append(Kind("int8", 1 / 130, 4))
    add_lstms(stateful, operands, "qint8", out=output, intermediates=intermediates)
    stateful.check(default_mode=False)


def add_integer_lstm(model, parts, output, hidden, **options):
    def bias(size):
        return model.weights(size, kind=Kind("int32", 1e-4), low=-5000, high=5000)

    tensors, outputs = lstm_weights(model, "symmetric", parts, peephole=bias, bias=bias)
    state = [model.variable(BATCH, outputs, kind=output)]
    state.append(model.variable(BATCH, CELLS, kind=Kind("int16", 2**-11)))
    x = model.input(BATCH, FEATURES, kind=Kind("int8", 0.02))
    settings = {"out": output, "intermediates": [*[Kind("int16", 2e-4)] * 4, hidden], **options}
    return model.op("LSTM", x, *tensors, *state, *[None] * 4, **settings)


@pytest.mark.parametrize("parts", ["", "projection"])
def test_an_integer_lstm_follows_its_zero_points(model, backend, parts):
    centered, offset = Kind("int8", 1 / 64), Kind("int8", 1 / 64, 40)
    results = []
    for output, hidden in [(centered, centered), (offset, centered), (centered, offset)]:
        reseed()
        results.append(add_integer_lstm(model, parts, output, hidden, projClip=0.5, **TANH))
    got = tensorkiln.load(model.save(), backend=backend).run(model.feeds())
    for y in results[1:]:
        assert_close(got[y.name] - np.int8(y.kind.zero_point), got[results[0].name])


def test_an_integer_lstm_with_another_activation_is_refused_unless_exact(model):
    kind = Kind("int8", 1 / 128)
    add_integer_lstm(model, "", kind, kind, fusedActivationFunction=ACTIVATIONS.RELU)
    model.check(default_mode=False)
    with pytest.raises(tensorkiln.Error, match="must have the activation TANH"):
        tensorkiln.load(model.path).run(model.feeds())


@pytest.mark.parametrize("weights", WEIGHTS)
def test_bidirectional_lstm(stateful, weights):
    for time_major, merge, parts in [(0, 0, ""), (1, 1, "peephole projection"), (1, 0, "coupled")]:
        forward, outputs = lstm_weights(stateful, weights, parts)
        backward, _ = lstm_weights(stateful, weights, parts)
        state = [stateful.variable(BATCH, width) for width in [outputs, CELLS] * 2]
        auxiliary = [sequence(stateful, time_major) if time_major else None]
        auxiliary += [
            matrix(stateful, weights, CELLS, FEATURES) if merge else None for _ in range(8)
        ]
        operands = [sequence(stateful, time_major), *forward, *backward, *state, *auxiliary]
        options = {"timeMajor": time_major, "mergeOutputs": merge, **TANH, **mode(weights)}
        out = ["float32"] * (2 - merge)
        stateful.op("BIDIRECTIONAL_SEQUENCE_LSTM", *operands, out=out, **options)
    check(stateful, weights)


@pytest.mark.parametrize("quantized", [False, True])
def test_basic_lstm_cell(model, quantized):
    kinds = [Kind("uint8", 2**-7, 128), Kind("uint8", 0.005, 120), Kind("int32", 0.005 / 128)]
    activation, weight, bias = kinds if quantized else ["float32"] * 3
    cell = Kind("int16", 2**-11) if quantized else "float32"
    operands = [model.input(BATCH, width, kind=activation) for width in [FEATURES, CELLS]]
    operands.append(model.weights(4 * CELLS, FEATURES + CELLS, kind=weight))
    operands.append(model.weights(4 * CELLS, kind=bias, low=-9, high=9))
    operands.append(model.input(BATCH, CELLS, kind=cell))
    results = model.op("LSTM", *operands, out=[activation, cell] * 2, kernelType=1, **TANH)
    model.outputs = results[:2]
    # This cell has no reference kernel, and the optimised one rounds its sums once.
    model.check(steps=4)


@pytest.mark.parametrize("weights", [*WEIGHTS, "integer"])
def test_svdf(stateful, weights):
    memory, units, rank = 3, 4, 2
    filters = units * rank
    features = matrix(stateful, weights, filters, FEATURES)
    if weights == "integer":
        # TFLite leaves the ReLU to the output's range.
        x, out = stateful.input(BATCH, FEATURES, kind="qint8"), Kind("int8", 0.015, -128)
        time = stateful.weights(filters, memory, kind=Kind("int16", 1e-4), low=-9000, high=9000)
        bias = stateful.weights(units, kind=Kind("int32", 5e-8), low=-(10**6), high=10**6)
        state = stateful.variable(BATCH, filters * memory, kind=Kind("int16", 5e-4))
    else:
        x, out = stateful.input(BATCH, FEATURES), "float32"
        time, bias = matrix(stateful, weights, filters, memory), stateful.weights(units)
        state = stateful.variable(BATCH, filters * memory)
    options = {"rank": rank, "fusedActivationFunction": ACTIVATIONS.RELU, **mode(weights)}
    stateful.op("SVDF", x, features, time, bias, state, out=out, **options)
    check(stateful, weights)


def test_reset_restores_variable_tensors(stateful, backend):
    y = stateful.op(
        "RNN", stateful.input(BATCH, FEATURES), *rnn_operands(stateful, "float"), **TANH
    )
    first = stateful.run_tflite()[0][y.name]
    loaded = tensorkiln.load(stateful.save(), backend=backend)
    loaded.run(stateful.feeds(1))
    loaded.reset()
    assert_close(loaded.run(stateful.feeds(0))[y.name], first)
