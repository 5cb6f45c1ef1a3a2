"""Modules in Node: under `--runner`, through their loader, and against their types."""

import json

import numpy as np
import pytest

import tensorkiln
from checks import assert_close
from sample_models import DIGITS, dense, write_graph, write_identity

IN_NODE = {"target": "wasm32", "runner": ["node"]}

HELPERS = """
import * as fs from "node:fs";
const print = (value) => console.log(JSON.stringify(value));
const plain = ({ data, shape }) => ({ kind: data.constructor.name, data: [...data], shape });
const failure = async (action) => { try { await action(); } catch (error) { return `${error}`; } };
"""


@pytest.fixture
def node(shell, tmp_path):
    """Runs a script that has `load` from a loader, and gives the values that it prints."""

    def run(script, loader="./model.mjs"):
        opening = f"import {{ load }} from {json.dumps(loader)};"
        (tmp_path / "script.mjs").write_text(opening + HELPERS + script)
        return [json.loads(line) for line in shell("node", "script.mjs").split("\n") if line]

    return run


@pytest.mark.parametrize("optimize", ["speed", "size"])
def test_a_network_matches_tflite(kiln_run, network, optimize):
    words = ["--exact", "--optimize", optimize, "--target", "wasm32", "--runner", "node"]
    assert_close(*kiln_run(network.path, network.feeds, *words).values(), network.expected)


def test_rounding_to_bytes_is_that_of_the_host(networks):
    network = networks["qint8"]
    results = [tensorkiln.load(network.path, **how).run(network.feeds) for how in (IN_NODE, {})]
    assert_close(*results[0].values(), *results[1].values())


def test_the_runner_carries_state_between_programs(counter_model):
    model = tensorkiln.load(counter_model, **IN_NODE)
    assert [model([1.0]), model([2.0, 3.0]), model([1.0, 1.0, 1.0])] == [1, 6, 9]
    model.reset()
    assert model([4.0]) == 4


def test_the_functions_that_javascript_supplies(tmp_path):
    functions = {
        **{name: getattr(np, name) for name in ["sin", "cos", "tan", "tanh", "sinh", "cosh"]},
        **{name: getattr(np, name) for name in ["exp", "expm1", "log", "log1p"]},
        **{f"a{name}": getattr(np, f"arc{name}") for name in ["sin", "cos", "tan"]},
        **{f"a{name}": getattr(np, f"arc{name}") for name in ["sinh", "cosh", "tanh"]},
    }
    pairs = {"pow": np.power, "atan2": np.arctan2, "floormod": np.mod}

    def build(tf):
        x, y = (tf.placeholder(tf.float64, (6,), name) for name in "xy")
        for name in [*functions, *pairs]:
            getattr(tf.math, name)(*([x, y] if name in pairs else [x]), name=name)

    x, y = np.array([[-1, 1, 0.25, -0.75, 3.5, 100], [np.inf, np.nan, 2, 3, -0.5, 7]])
    path = write_graph(tmp_path / "model.pb", build)
    results = tensorkiln.load(path, outputs=[*functions, *pairs], **IN_NODE).run({"x": x, "y": y})
    with np.errstate(all="ignore"):
        expected = [f(x) for f in functions.values()] + [f(x, y) for f in pairs.values()]
    for (name, result), wanted in zip(results.items(), expected, strict=True):
        assert_close(result, wanted, label=name)


@pytest.mark.parametrize("dtype", ["int32", "uint32"])
def test_each_lane_shifts_by_its_own_count(tmp_path, dtype):
    def build(tf):
        x, count = (tf.placeholder(dtype, (32, 32), name) for name in ("x", "count"))
        tf.bitwise.left_shift(x, count, "left")
        tf.bitwise.right_shift(x, count, "right")

    bits = np.random.default_rng(1).integers(2**32, size=(32, 32))
    bits[:4] = [[0], [2**31 - 1], [2**31], [2**32 - 1]]
    x, count = bits.astype(dtype), np.tile(np.arange(32, dtype=dtype), (32, 1))
    path = write_graph(tmp_path / "model.pb", build)
    model = tensorkiln.load(path, outputs=["left", "right"], **IN_NODE)
    results = model.run({"x": x, "count": count})
    assert_close(results["left"], x << count)
    assert_close(results["right"], x >> count)


def test_open_shapes_and_results_that_outlast_a_run(kiln, node, dense_model):
    kiln("compile", dense_model, "-o", "model.wasm", "--shape", "x=?,4", "--output", "y")
    first, large = node("""
        const model = await load();
        const first = model.run({ x: Float32Array.of(0, 1, 2, 3, 4, 5, 6, 7) }).y;
        const data = new Float32Array(4_000_001).fill(1).subarray(1);
        const { y } = model.run({ x: { data, shape: [1_000_000, 4] } });
        print(plain(first));
        print(plain({ data: y.data.subarray(-y.shape[1]), shape: y.shape }));
    """)
    expected = dense(np.arange(8, dtype=np.float32).reshape(2, 4))
    assert_close(np.float32(first["data"]).reshape(first["shape"]), expected)
    assert large["shape"] == [1_000_000, expected.shape[1]]
    assert_close(np.float32(large["data"]), dense(np.ones(4, np.float32)))


def test_signatures_share_state_and_models_do_not(kiln, node, counter_model):
    words = ["--signature", "serving_default", "--signature", "peek"]
    kiln("compile", counter_model, "-o", "model.wasm", *words)
    assert node("""
        const [model, other] = [await load(), await load()];
        const x = Float32Array.of(1, 2);
        print([model.run({ x }).total.data[0], model.run({ x }).total.data[0]]);
        print([model, other].map((one) => [...one.run({ x }, "peek").sum.data]));
        model.reset();
        print(model.run({ x }).total.data[0]);
    """) == [[3, 6], [[7, 8], [1, 2]], 3]


def test_only_a_seed_repeats_random_numbers(kiln, node, noise_model):
    kiln("compile", noise_model, "-o", "model.wasm", "--output", "y")
    draws = node("""
        for (const seed of [5, 5n, 0, 0]) {
          const model = await load(undefined, { seed });
          print([...model.run({}).y.data]);
          model.reset();
          print([...model.run({}).y.data]);
        }
    """)
    assert draws[:4] == [draws[0]] * 4
    assert len(set(map(tuple, draws))) == 5


def test_sources_and_the_description(kiln, node, quantized_model):
    kiln("compile", quantized_model, "-o", "model.wasm")
    *ports, missing, short, foreign, number = node("""
        const bytes = fs.readFileSync("model.wasm");
        const module = new WebAssembly.Module(bytes);
        const url = import.meta.url.replace("script.mjs", "model.wasm");
        const response = Promise.resolve(new Response(bytes));
        for (const source of ["model.wasm", url, bytes, module, response]) {
          print((await load(source)).inputs[0]);
        }
        for (const source of ["none.wasm", bytes.subarray(0, 99), bytes.subarray(0, 8), 7]) {
          print(await failure(() => load(source)));
        }
    """)
    assert ports == [ports[0]] * 5
    assert (ports[0]["dtype"], ports[0]["shape"]) == ("int8", [1, 4, 4, 1])
    assert ports[0]["quantization"]["scales"] == [pytest.approx(2 / 255)]
    assert "none.wasm" in missing
    assert "not a whole WebAssembly module" in short
    assert "not from this Tensorkiln" in foreign
    assert "expected a URL, a path, a Response or bytes, but got Number" in number


def test_wrong_inputs_are_explained(kiln, node, tmp_path):
    def build(tf):
        x, i = tf.placeholder(tf.float32, (None, 2), "x"), tf.placeholder(tf.int32, (), "i")
        tf.gather(x, i, name="y")

    path = write_graph(tmp_path / "model.pb", build)
    words = ["--shape", "x=rows:3,2", "--shape", "i=", "--output", "y"]
    kiln("compile", path, "-o", "model.wasm", *words)
    faults = {
        "": 'expected an object of inputs, but got Undefined; the model takes ["',
        "{ x }": 'input "i" is missing',
        "{ x, i, z: x }": 'there is no input "z"',
        "{ x, i }, 'other'": 'there is no signature "other"',
        "{ x: [1, 2], i }": 'input "x" is float32, so expected Float32Array, but got Array',
        "{ x: null, i }": "but got Null",
        "{ x, i: x }": "expected Int32Array, but got Float32Array",
        "{ x: x.subarray(1), i }": 'input "x" has 3 numbers, but [2,2] takes 4',
        "{ x: new Float32Array(8), i }": "extent 4 along axis 0, but 1 to 3 is expected",
        "{ x: new Float32Array(0), i }": "extent 0 along axis 0",
        "{ x: { data: x, shape: [4] }, i }": "has rank 1, but 2 is expected",
        "{ x: { data: x, shape: [1, 4] }, i }": "extent 4 along axis 1, but 2 is expected",
        "{ x: { data: x, shape: [-2, -2] }, i }": "must be an array of whole numbers",
        "{ x, i: Int32Array.of(2) }": "out of range",
    }
    *messages, result = node(
        "const [model, x, i] = [await load(), Float32Array.of(1, 2, 3, 4), Int32Array.of(1)];"
        + "".join(f"print(await failure(() => model.run({call})));" for call in faults)
        + "print(plain(model.run({ x, i }).y));"
    )
    for message, wanted in zip(messages, faults.values(), strict=True):
        assert wanted in message
    assert result == {"kind": "Float32Array", "data": [3, 4], "shape": [2]}


def test_names_stay_text_and_the_types_check(kiln, node, shell, tmp_path):
    from flat_model import Model

    names = ['"; throw 1; /* */ `${x}` \\ </script>\n\u2028é', "__proto__"]
    model = Model(tmp_path / "model.tflite")
    x = model.input(2)
    y = model.op("NEG", x)
    x.record.name, y.record.name = names
    stem = 'it\'s "a" #1 ${x}%41?'
    kiln("compile", model.save(), "-o", f"{stem}.wasm")
    for suffix in (".mjs", ".d.mts"):
        (tmp_path / f"{stem}{suffix}").rename(tmp_path / f"model{suffix}")
    key = json.dumps(names[0])
    assert node(f"""
        const results = (await load()).run({{ [{key}]: Float32Array.of(1, -2) }});
        print(Object.entries(results).map(([name, {{ data }}]) => [name, [...data]]));
    """) == [[[names[1], [-1, 2]]]]

    (tmp_path / "use.mts").write_text(f"""
        import {{ load }} from "./model.mjs";
        const model = await load();
        const data: Float32Array = model.run({{ {key}: new Float32Array(2) }}).__proto__.data;
        // @ts-expect-error
        model.run({{ {key}: new Int8Array(2) }});
        // @ts-expect-error
        model.run({{}});
    """)
    options = ["--noEmit", "--strict", "--module", "node16", "--target", "es2022"]
    shell("tsc", *options, "--skipDefaultLibCheck", "use.mts")


def erf_in_float64(tf):
    tf.math.erf(tf.placeholder(tf.float64, (2,), "x"), name="y")


def outer_product(tf):
    x = tf.placeholder(tf.float32, (30_000, 1), "x")
    tf.matmul(x, x, transpose_b=True, name="y")


def number_as_text(tf):
    tf.strings.length(tf.as_string(tf.placeholder(tf.int32, (2,), "x")), name="y")


@pytest.mark.parametrize(
    ("build", "reason"),
    [
        (erf_in_float64, "needs 'erf' in float64"),
        (outer_product, "has 2 GB of memory"),
        (number_as_text, "works on strings"),
        (None, "strings"),
    ],
)
def test_what_a_module_cannot_hold_is_refused(kiln, tmp_path, build, reason):
    path = tmp_path / "model.pb"
    write_graph(path, build) if build else write_identity(path, "string", (2,))
    assert reason in kiln("compile", path, "-o", "model.wasm", status=1).stderr
    assert [file.name for file in tmp_path.iterdir()] == ["model.pb"]


@pytest.mark.parametrize(
    ("words", "hint"),
    [
        (["compile", "-o", "libmodel.so", "--target", "wasm32"], "-o model.wasm"),
        (["compile", "-o", "model.wasm", "--target", "aarch64"], "leave --target out"),
        (["verify", "--target", "wasm32"], "--runner node"),
    ],
)
def test_a_target_that_does_not_suit_is_refused(kiln, words, hint):
    assert hint in kiln(words[0], DIGITS, *words[1:], status=1).stderr
