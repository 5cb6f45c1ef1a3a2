import numpy as np
import pytest

from checks import assert_close, random
from sample_models import WEIGHTS, dense, write_graph


def test_results_are_saved_under_the_names_asked_for(kiln_run, dense_model, backend):
    x = random(5, 4)
    words = ["--output", "product", "--output", "y:0", "--backend", backend]
    results = kiln_run(dense_model, {"x": x}, *words)
    assert list(results) == ["product", "y:0"]
    assert_close(results["product"], x @ WEIGHTS)
    assert_close(results["y:0"], dense(x))


def test_feeding_an_inner_tensor_cuts_the_graph_and_ignores_the_input(kiln_run, dense_model):
    product = random(2, 3)
    results = kiln_run(dense_model, {"product": product, "x": random(7, 4)})
    assert_close(results["y:0"], np.maximum(product, 0))


def test_values_are_printed(kiln, pair_model):
    done = kiln("run", pair_model, "--bind", "a=1.5,2", "--bind", "b=2", "--bind", "n=[7,8]")
    assert sorted(line.split() for line in done.stdout.splitlines()) == [
        ["next:0", "int32[2]", "8", "9"],
        ["scaled:0", "float32[2]", "3", "4"],
    ]
    assert done.stderr == ""


def test_unnamed_files_go_to_the_inputs_that_are_left(kiln_run, pair_model, tmp_path):
    np.save(tmp_path / "a=1.npy", np.float32([1, 2]))
    np.save(tmp_path / "b=2.npy", np.float32(3))
    words = ["--input", "b=2.npy", "--input", "a=a=1.npy"]
    results = kiln_run(pair_model, {"n": np.int32([0, 1])}, *words)
    assert results["scaled:0"].tolist() == [3, 6]


def test_an_input_may_have_only_one_value(kiln, pair_model, tmp_path):
    a = np.float32([1, 2])
    np.save(tmp_path / "a.npy", a)
    np.savez(tmp_path / "one.npz", a=a)
    np.savez(tmp_path / "both.npz", **{"a": a, "a:0": a})
    for words in (
        ["--input", "a=a.npy", "--input", "a:0=a.npy"],
        ["--inputs", "one.npz", "--input", "a:0=a.npy"],
        ["--inputs", "one.npz", "--inputs", "both.npz"],
    ):
        message = kiln("run", pair_model, *words, status=1).stderr
        assert "'a' is given twice, the second time as 'a:0'" in message


def test_binding_takes_files_and_fills_shapes(kiln_run, pair_model, tmp_path):
    np.save(tmp_path / "a.npy", np.float64([1, 2]))
    results = kiln_run(pair_model, {}, "--bind", "a=a.npy", "--bind", "b:0=true", "--bind", "n=4")
    assert results["scaled:0"].tolist() == [1, 2]
    assert results["next:0"].tolist() == [5, 5]


def test_a_binding_overrides_an_archive(kiln_run, pair_model):
    inputs = {"a:0": np.float32([1, 2]), "b:0": np.float32(5)}
    results = kiln_run(pair_model, inputs, "--bind", "b=-1", "--output", "scaled")
    assert results["scaled"].tolist() == [-1, -2]


def test_a_binding_that_its_type_cannot_hold_is_refused(kiln, pair_model):
    message = kiln("run", pair_model, "--bind", "n=0.5", status=1).stderr
    assert "int32, which cannot hold the value 0.5" in message


@pytest.mark.parametrize("lengths", [(2, 2, 2), (1, 3, 2)])
def test_state_lasts_over_archives(kiln_run, counter_model, backend, lengths):
    steps = [{"x": np.ones(length, np.float32)} for length in lengths]
    assert kiln_run(counter_model, *steps, "--backend", backend)["total"] == 6


def test_signature_and_tags(kiln_run, counter_model):
    words = ["--signature", "peek", "--tags", "serve"]
    assert kiln_run(counter_model, {"x": np.float32([4])}, *words)["sum"].tolist() == [4]


def test_an_input_that_decides_an_axis_is_compiled_in(kiln_run, axis_model):
    x = random(2, 3)
    results = kiln_run(axis_model, {"x": x, "axis": np.int32(0)}, {"x": x, "axis": np.int32(1)})
    assert_close(results["y:0"], x.sum(1))


def test_a_limit_on_a_dimension_is_enforced(kiln, kiln_run, dense_model, backend, tmp_path):
    words = ["--shape", "x=batch:4,4", "--backend", backend]
    x = random(4, 4)
    assert_close(kiln_run(dense_model, {"x:0": x}, *words)["y:0"], dense(x))
    np.save(tmp_path / "x.npy", random(5, 4))
    message = kiln("run", dense_model, "--input", "x.npy", *words, status=1).stderr
    assert all(part in message for part in ("'x'", "5", "4"))


def test_floats_are_quantised_for_a_quantised_input(kiln_run, quantized_model):
    x = np.linspace(-2, 2, 16, dtype=np.float32).reshape(1, 4, 4, 1)
    stored = kiln_run(quantized_model, {"x": x}, "--output", "x")["x"]
    np.testing.assert_allclose(stored, np.clip(x * 127.5, -128, 127), atol=1.5)
    assert (stored.dtype, stored.min(), stored.max()) == (np.int8, -128, 127)


def test_the_format_is_told_from_the_content(kiln_run, dense_model, tmp_path):
    (tmp_path / "modèle 1.tflite").write_bytes(dense_model.read_bytes())
    x = random(1, 4)
    assert_close(kiln_run("modèle 1.tflite", {"x": x})["y:0"], dense(x))


def test_a_failed_run_saves_nothing(kiln, tmp_path, backend):
    def build(tf):
        tf.gather(np.float32([1, 2]), tf.placeholder(tf.int32, (), "i"), name="y")

    model = write_graph(tmp_path / "gather.pb", build)
    np.save(tmp_path / "i.npy", np.int32(2))
    (tmp_path / "old.npz").write_text("old")
    words = ["--input", "i.npy", "--save", "old.npz", "--backend", backend]
    done = kiln("run", model, *words, status=1)
    assert done.stderr.startswith("error: ")
    assert (tmp_path / "old.npz").read_text() == "old"


def test_the_ir_of_each_stage_is_dumped_even_when_cached(kiln_run, dense_model, tmp_path):
    inputs = {"x": random(1, 4)}
    kiln_run(dense_model, inputs)
    kiln_run(dense_model, inputs, "--dump-ir", "ir/new")
    files = sorted((tmp_path / "ir/new").iterdir())
    assert [file.name for file in files] == [
        "1-imported.txt",
        "2-optimized.txt",
        "3-plan.txt",
        "4-loops.txt",
    ]
    assert "matmul" in files[0].read_text()
