import subprocess
from concurrent.futures import ThreadPoolExecutor

import ml_dtypes
import numpy as np
import pytest

import tensorkiln
from checks import assert_close, random
from sample_models import DIGITS, WEIGHTS, dense, write_graph, write_identity


def test_run_and_call_take_any_shape_that_the_model_allows(dense_model, backend):
    model = tensorkiln.load(dense_model, backend=backend)
    for batch in [1, 2, 3, 4, 5, 0, 1, 5]:
        x = random(batch, 4)
        assert_close(model(x), dense(x))
        assert_close(model.run({"x": x})["y:0"], dense(x))


def test_several_outputs_come_back_in_order(dense_model):
    model = tensorkiln.load(str(dense_model), 2, None, ["y", "product"])
    x = random(2, 4)
    y, product = model(x)
    assert_close(y, dense(x))
    assert_close(product, x @ WEIGHTS)
    assert list(model.run({"x:0": x})) == ["y", "product"]


def test_inner_tensors_can_be_fed(dense_model):
    product = random(2, 3)
    expected = np.maximum(product, 0)
    assert_close(tensorkiln.load(dense_model).run({"product": product})["y:0"], expected)
    assert_close(tensorkiln.load(dense_model, inputs="product")(product), expected)


def test_descriptions(dense_model, counter_model, quantized_model):
    model = tensorkiln.load(dense_model)
    assert model.inputs == (tensorkiln.TensorInfo("x:0", "float32", (None, 4), None),)
    assert [output.name for output in model.outputs] == ["y:0"]
    assert model.ops["MatMul"] == 1
    assert sorted(tensorkiln.load(counter_model).signatures) == ["peek", "serving_default"]
    (scale,) = tensorkiln.load(quantized_model).inputs[0].quantization.scales
    assert scale == pytest.approx(2 / 255)
    assert "Conv2D" in tensorkiln.supported_tensorflow_ops()
    assert "CONV_2D" in tensorkiln.supported_tflite_ops()


def test_arrays_of_any_layout(dense_model):
    model = tensorkiln.load(dense_model)
    x = random(6, 4)
    misaligned = np.frombuffer(b"." + x.tobytes(), np.float32, offset=1).reshape(x.shape)
    for form in [
        np.asfortranarray(x),
        x[::-2],
        x.astype(">f4"),
        np.broadcast_to(x[0], (3, 4)),
        misaligned,
        x.tolist(),
    ]:
        assert_close(model(form), dense(np.float32(form)))


def test_python_numbers_take_the_inputs_type(pair_model):
    results = tensorkiln.load(pair_model).run({"a": [1, 2], "b": 0.5, "n": (3, 4)})
    assert results["scaled:0"].tolist() == [0.5, 1]
    assert results["next:0"].tolist() == [4, 5]


def test_narrowing_warns_once(dense_model):
    model = tensorkiln.load(dense_model)
    x = random(1, 4)
    with pytest.warns(tensorkiln.ConversionWarning, match="float64 to float32") as caught:
        results = [model(np.float64(x)) for _ in range(2)]
    assert len(caught) == 1
    assert_close(results[1], dense(x))


@pytest.mark.parametrize("dtype", ["?", "i1", "u2", "i8", "f2", "f8", "c8", ml_dtypes.bfloat16])
def test_results_own_their_memory(tmp_path, backend, dtype):
    path = write_identity(tmp_path / "identity.pb", np.dtype(dtype), (300,))
    model = tensorkiln.load(path, backend=backend)
    x = random(300, dtype=dtype)
    first, second = model(x), model(np.zeros_like(x))
    del model
    assert not np.shares_memory(first, x)
    assert not np.shares_memory(first, second)
    assert first.flags.writeable
    assert (first.dtype, first.tobytes()) == (x.dtype, x.tobytes())


def test_state_reset_and_clone(counter_model, backend):
    model = tensorkiln.load(counter_model, backend=backend)
    assert [model([1.0]), model([1.0, 2.0]), model.run({"x": [4.0]})["total"]] == [1, 4, 8]
    assert model.clone()([1.0]) == 1
    model.reset()
    assert model([5.0]) == 5


def test_state_carries_over_to_another_rank(tmp_path, backend):
    import tensorflow as tf

    module = tf.Module()
    module.total = tf.Variable(0.0)
    add = tf.function(lambda x: module.total.assign_add(tf.reduce_mean(x)), autograph=False)
    tf.saved_model.save(module, tmp_path, add.get_concrete_function(tf.TensorSpec(None, name="x")))
    model = tensorkiln.load(tmp_path, backend=backend)
    assert model([1.0]) == 1
    assert model([[1.0]]) == 2
    assert model([1.0]) == 3
    model.reset()
    assert model([[3.0]]) == 3


def test_an_open_shape_is_compiled_once(dense_model, tmp_path, monkeypatch):
    monkeypatch.setenv("KILN_CACHE_DIR", str(tmp_path))
    model = tensorkiln.load(dense_model, shapes={"x": ("batch", 4)})
    for batch in (1, 9):
        x = random(batch, 4)
        assert_close(model(x), dense(x))
    assert len(list(tmp_path.rglob("*.so"))) == 1


def test_bound_inputs_leave_the_call(pair_model):
    model = tensorkiln.load(pair_model, outputs="scaled", bind={"b": 3})
    assert model([1, 2]).tolist() == [3, 6]


def test_a_value_that_is_compiled_in_is_not_shared_with_the_caller(axis_model):
    model = tensorkiln.load(axis_model)
    x, axis = random(2, 3), np.zeros((), np.int32)
    for value in (0, 1, 0):
        axis[...] = value
        assert_close(model.run({"x": x, "axis": axis})["y:0"], x.sum(value))


@pytest.mark.parametrize("own_session", [False, True])
def test_threads(dense_model, backend, own_session):
    shared = tensorkiln.load(dense_model, backend=backend)

    def work(x):
        model = shared.clone() if own_session else shared
        return [model(x) for _ in range(100)]

    arrays = [random(1 + i % 3, 4) for i in range(8)]
    with ThreadPoolExecutor(len(arrays)) as pool:
        for x, results in zip(arrays, pool.map(work, arrays), strict=True):
            assert_close(np.stack(results), np.stack([dense(x)] * 100))


def test_errors(dense_model, tmp_path):
    with pytest.raises(tensorkiln.Error, match="No such file"):
        tensorkiln.load(tmp_path / "gone")
    with pytest.raises(tensorkiln.Error, match="0 threads"):
        tensorkiln.load(dense_model, threads=0)
    with pytest.raises(TypeError, match="'shape'"):
        tensorkiln.load(dense_model, shape={})
    with pytest.raises(ValueError, match="backend must be one of"):
        tensorkiln.load(dense_model, backend="gpu")
    model = tensorkiln.load(dense_model)
    for inputs, message in [
        ((), "got 0 input"),
        ((random(1, 4), random(1, 4)), "got 2 input"),
        ((random(1, 5),), "wrong shape"),
        ((random(1, 4, dtype=np.int8),), "wrong type"),
        (("text",), "wrong type"),
    ]:
        with pytest.raises(tensorkiln.Error, match=message):
            model(*inputs)
    x = random(1, 4)
    assert_close(model(x), dense(x))


def test_a_session_survives_a_failed_run(tmp_path, backend):
    def build(tf):
        tf.gather(np.float32([1, 2]), tf.placeholder(tf.int32, (), "i"), name="y")

    model = tensorkiln.load(write_graph(tmp_path / "gather.pb", build), backend=backend)
    with pytest.raises(tensorkiln.Error):
        model(2)
    assert model(1) == 2


def test_the_module_exports_only_its_entry_point():
    command = ["nm", "--dynamic", "--defined-only", "--just-symbols", tensorkiln._native.__file__]
    assert subprocess.check_output(command, text=True).split() == ["PyInit__native"]


@pytest.mark.parametrize("order", ["tensorflow, tensorkiln", "tensorkiln, tensorflow"])
def test_both_compilers_work_in_one_process(python, dense_model, order):
    script = f"""
import {order}
y = tensorkiln.load({str(dense_model)!r})([[0, 0, 0, 1]])
tensorkiln.load({str(DIGITS)!r}).inputs
print(tensorflow.function(tensorflow.reduce_sum, jit_compile=True)(y).numpy())
"""
    assert python(script) == "15.0\n"
