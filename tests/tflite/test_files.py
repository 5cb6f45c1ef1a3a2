"""Files as tools write them: names, signatures, buffers and sparse weights."""

import numpy as np
import pytest

import tensorkiln
from checks import assert_close, random
from flat_model import Kind, Subgraph, layer_operands, schema, serialize


def load(model, **options):
    return tensorkiln.load(model.save(), backend="reference", **options)


def names(tensors):
    return [tensor.name for tensor in tensors]


def test_missing_and_repeated_names_are_numbered(model):
    x, y, z = (model.input(2) for _ in range(3))
    first, second = model.op("SUB", x, y), model.op("NEG", z)
    for tensor, name in [(x, "same"), (y, "same"), (z, "größe"), (first, None), (second, "b")]:
        tensor.record.name = name
    loaded = load(model)
    assert names(loaded.inputs) == ["input_0", "input_1", "größe"]
    assert names(loaded.outputs) == ["output_0", "b"]
    results = loaded.run({"input_0": x.feeds[0], "input_1": y.feeds[0], "größe": z.feeds[0]})
    assert_close(results["output_0"], x.feeds[0] - y.feeds[0])


def test_inputs_and_constants_may_be_outputs(model):
    x = model.input(3)
    model.outputs = [model.weights(2), x, model.op("NEG", x)]
    model.check()


def test_inner_tensors_can_be_read_and_fed(model):
    x = model.input(4)
    model.op("NEG", model.input(2))
    inner = model.op("ABS", x)
    inner.record.shape = [4]
    last = model.op("NEG", inner)
    loaded = load(model, outputs=inner.name)
    assert (names(loaded.inputs), loaded.ops) == ([x.name], {"ABS": 1})
    assert_close(loaded(x.feeds[0]), np.abs(x.feeds[0]))
    results = load(model, outputs=last.name).run({inner.name: x.feeds[0]})
    assert_close(results[last.name], -x.feeds[0])
    with pytest.raises(tensorkiln.Error, match=f"no tensor named 'ABS'.*{inner.name}"):
        load(model, outputs="ABS")


def test_signatures_give_names_order_and_subgraphs(model):
    b, a = model.input(2), model.input(2)
    model.add_signature("minus", model, {"a": a, "b": b}, {"result": model.op("SUB", a, b)})
    other = Subgraph(model)
    x = other.input(2)
    model.add_signature("negate", other, {"x": x}, {"result": other.op("NEG", x)})
    first, second = np.float32([5, 3]), np.float32([1, 7])
    minus = load(model, signature="minus")
    assert minus.signatures == ("minus", "negate")
    assert_close(minus(a=first, b=second), first - second)
    assert_close(minus.run({"b": second, a.name: first})["result"], first - second)
    assert_close(load(model, signature="negate")(first), -first)
    with pytest.raises(tensorkiln.Error, match="several signatures: 'minus', 'negate'"):
        load(model)(a=first, b=second)
    with pytest.raises(tensorkiln.Error, match=r"no signature named 'plus'.*'minus', 'negate'"):
        load(model, signature="plus")


def test_only_open_extents_may_differ_from_the_stored_shape(model):
    model.op("NEG", model.input(1, 3, open_axes=[0]))
    loaded, x = load(model), random(5, 3)
    assert_close(loaded(x), -x)
    with pytest.raises(tensorkiln.Error, match=r"expected float32\[\?,3\]"):
        loaded(random(1, 4))


def test_an_input_of_unknown_rank_takes_any_shape(model):
    model.input(2).record.hasRank = True
    model.op("NEG", unranked := model.input())
    x = random(2, 3)
    results = load(model).run({**model.feeds(), unranked.name: x})
    assert_close(*results.values(), -x)


def test_stale_output_shapes_and_older_opcodes(model):
    x = model.input(2, 3)
    model.op("TANH", x).record.shape = [7]
    record = model.file_record()
    record.operatorCodes[0].builtinCode = 0
    model.path.write_bytes(serialize(record))
    assert_close(tensorkiln.load(model.path, backend="reference")(x.feeds[0]), np.tanh(x.feeds[0]))


@pytest.mark.parametrize("offset", [1024, 1027])
def test_buffers_after_the_flatbuffer(model, backend, offset):
    x, values = model.input(5), random(5)
    model.op("ADD", x, model.constant(values, "float32"))
    model.buffers[-1].data, model.buffers[-1].offset, model.buffers[-1].size = None, offset, 20
    content = serialize(model.file_record()).ljust(offset, b"\0") + values.tobytes()
    model.path.write_bytes(content + b"trailing bytes")
    assert_close(tensorkiln.load(model.path, backend=backend)(x.feeds[0]), x.feeds[0] + values)
    model.path.write_bytes(content[:-1])
    with pytest.raises(tensorkiln.Error, match=f"20 bytes of data at offset {offset}"):
        tensorkiln.load(model.path)


def test_a_bias_may_claim_its_depthwise_filters_axis(model):
    x = model.input(1, 4, 4, 3, kind="qint8")
    weights, bias, out = layer_operands(model, x, (1, 2, 2, 3), 3)
    y = model.op("DEPTHWISE_CONV_2D", x, weights, bias, out=out, strideH=1, strideW=1)
    expected = model.run_tflite()[0][y.name]
    bias.record.quantization.quantizedDimension = 3
    assert_close(load(model, exact=True)(x.feeds[0]), expected)


def index_vector(width, values):
    table = getattr(schema, f"{width}VectorT")()
    table.values = list(values)
    return getattr(schema.SparseIndexVector, f"{width}Vector"), table


def sparse_constant(model, kind, block, width):
    """A matrix of 6 by 8 of which only some blocks are stored."""
    rows, columns = 6 // block[0], 8 // block[1]
    is_stored = random(rows, columns, dtype=bool)
    tensor = model.weights(int(is_stored.sum()), *block, kind=kind, low=-9, high=9)
    levels = [schema.DimensionMetadataT() for _ in range(4)]
    for level, extent in zip(levels, [rows, 0, *block], strict=True):
        level.denseSize = extent
    listed = levels[1]
    listed.format = schema.DimensionType.SPARSE_CSR
    segments = np.cumsum([0, *is_stored.sum(axis=1)])
    listed.arraySegmentsType, listed.arraySegments = index_vector(width, segments)
    listed.arrayIndicesType, listed.arrayIndices = index_vector(width, np.nonzero(is_stored)[1])
    sparsity = schema.SparsityParametersT()
    sparsity.traversalOrder, sparsity.blockMap, sparsity.dimMetadata = [0, 1, 2, 3], [0, 1], levels
    tensor.record.shape, tensor.record.sparsity = [6, 8], sparsity
    return tensor


def test_sparse_weights(model):
    for kind, width in [("float32", "Int32"), ("float16", "Uint16"), (Kind("int8", 0.1), "Uint8")]:
        for block in [(1, 1), (2, 4)]:
            model.op("DENSIFY", sparse_constant(model, kind, block, width))
    weights = sparse_constant(model, "float32", (3, 2), "Int32")
    model.op("FULLY_CONNECTED", model.input(2, 8), weights, model.weights(6))
    model.check()


def test_a_sparse_index_out_of_range_is_refused(model):
    weights = sparse_constant(model, "float32", (1, 1), "Int32")
    weights.record.sparsity.dimMetadata[1].arrayIndices.values[0] = 8
    model.op("DENSIFY", weights)
    with pytest.raises(tensorkiln.Error, match="an index out of range"):
        load(model)()


def test_an_edge_tpu_model_is_named_for_what_it_is(model, kiln):
    model.op("edgetpu-custom-op", model.input(2), custom=b"code")
    assert "is an Edge TPU model" in kiln("bench", model.save(), status=1).stderr


def test_variables_together_are_limited(model, kiln):
    model.op("ADD", model.variable(1000), model.variable(1000))
    kiln("run", model.save(), "--limit", "model_bytes=8000")
    message = kiln("run", model.path, "--limit", "model_bytes=7999", status=1).stderr
    assert "variables exceeds the limit of 7999 bytes" in message
