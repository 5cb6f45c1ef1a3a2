"""Signatures that share variables, in sessions and in one library."""

import ctypes
import platform
import re
from dataclasses import dataclass

import numpy as np
import pytest

import tensorkiln
from checks import assert_close, random, reseed

STRICT = ["-Wall", "-Wextra", "-pedantic", "-Werror"]
BASELINE = "x86-64-v2" if platform.machine() == "x86_64" else "aarch64"
KEYS = ["infer", "train", "steps", "double"]
# Each signature runs before and after those that change what it reads, and with new shapes.
CALLS = [
    ("infer", 2),
    ("train", 3),
    ("infer", 2),
    ("double", 1),
    ("train", 3),
    ("train", 1),
    ("steps", 1),
    ("infer", 3),
]


@dataclass
class Learner:
    """A model file, and each call's key, input and result in TensorFlow or TFLite."""

    path: object
    calls: list


def save_learner(folder):
    import tensorflow as tf

    module = tf.Module()
    module.fixed = tf.Variable(random(4, 4))
    module.weights = tf.Variable(random(4, 4))
    module.count = tf.Variable(5.0)

    def infer(x):
        return x @ module.fixed @ module.weights

    def train(x):
        # It meets the variables in another order than the others do.
        module.count.assign_add(1.0)
        module.weights.assign_sub(0.25 * tf.matmul(x, infer(x), transpose_a=True))
        return infer(x)

    functions = {
        "infer": infer,
        "train": train,
        "steps": lambda x: x + module.count,
        "double": lambda x: x * 2,
    }

    def trace(function):
        wrapped = tf.function(lambda x: {"y": function(x)}, autograph=False)
        return wrapped.get_concrete_function(tf.TensorSpec((None, 4), name="x"))

    tf.saved_model.save(module, folder, {key: trace(f) for key, f in functions.items()})


@pytest.fixture(scope="module")
def learners(tmp_path_factory):
    import tensorflow as tf

    def record(path, find):
        inputs = [(key, random(rows, 4)) for key, rows in CALLS]
        return Learner(path, [(key, x, np.array(find(key)(x=x)["y"])) for key, x in inputs])

    reseed()
    folder = tmp_path_factory.mktemp("learner")
    saved, flat = folder / "saved", folder / "learner.tflite"
    save_learner(saved)
    flat.write_bytes(tf.lite.TFLiteConverter.from_saved_model(str(saved)).convert())
    loaded = tf.saved_model.load(saved)
    return {
        "saved": record(saved, loaded.signatures.get),
        "tflite": record(flat, tf.lite.Interpreter(str(flat)).get_signature_runner),
    }


@pytest.fixture(params=["saved", "tflite"])
def learner(learners, request):
    return learners[request.param]


@pytest.mark.parametrize(
    "options",
    [
        {"backend": "reference"},
        {"backend": "native"},
        {"backend": "c", "shapes": {"x": (None, 4)}},
        {"runner": ["env"], "shapes": {"x": (None, 4)}},
    ],
    ids=["reference", "native", "c", "runner"],
)
def test_sessions_share_variables(learner, options):
    first = tensorkiln.load(learner.path, signature="steps", **options)
    models = {key: first.for_signature(key) for key in KEYS}
    for resetter in ("double", "train"):
        for key, x, y in learner.calls:
            assert_close(models[key](x), y, label=key)
        zeros = np.zeros((1, 4), np.float32)
        assert (first(zeros)[0, 0], first.clone()(zeros)[0, 0]) == (8, 5)
        models[resetter].reset()


def test_variables_outlive_the_session_that_wrote_them(learner):
    steps = tensorkiln.load(learner.path, signature="steps")
    for _ in range(2):
        steps.for_signature("train")(random(1, 4))
    assert steps(np.zeros((1, 4), np.float32))[0, 0] == 7
    with pytest.raises(tensorkiln.Error, match="'infre'"):
        steps.for_signature("infre")


def test_variables_are_constants_until_a_session_changes_them(learners, tmp_path):
    def reads_state():
        infer(random(1, 4))
        return "read_state" in (tmp_path / "1-imported.txt").read_text()

    infer = tensorkiln.load(learners["saved"].path, signature="infer", dump_ir=tmp_path)
    train = infer.for_signature("train")
    assert not reads_state()
    train(random(1, 4))
    assert reads_state()


def test_variable_tensors_of_one_name_stay_apart(tmp_path, backend):
    import tensorflow as tf

    from flat_model import Model, Subgraph

    model = Model(tmp_path / "rnns.tflite")
    for key, graph in {"a": model, "b": Subgraph(model)}.items():
        x = graph.input(1, 3)
        layer = [graph.weights(2, 3), graph.weights(2, 2), graph.weights(2), graph.variable(1, 2)]
        model.add_signature(key, graph, {"x": x}, {"y": graph.op("RNN", x, *layer)})
    oracle = tf.lite.Interpreter(str(model.save()))
    a = tensorkiln.load(model.path, signature="a", backend=backend)
    models = {"a": a, "b": a.for_signature("b")}
    for key in "abab":
        x = random(1, 3)
        assert_close(models[key](x), oracle.get_signature_runner(key)(x=x)["y"])


def test_one_signature_initialises_the_variables_of_all(tmp_path, backend):
    import tensorflow as tf

    from flat_model import Model, Subgraph

    def handle(graph):
        return graph.op("VAR_HANDLE", out="resource", container="", sharedName="offset")

    model = Model(tmp_path / "once.tflite")
    second, once = Subgraph(model), Subgraph(model)
    once.op("ASSIGN_VARIABLE", handle(once), once.weights(3), out=[])
    model.op("CALL_ONCE", out=[], initSubgraphIndex=once.index)
    for key, graph in {"a": model, "b": second}.items():
        x = graph.input(3)
        y = graph.op("ADD", x, graph.op("READ_VARIABLE", handle(graph), out="float32"))
        model.add_signature(key, graph, {"x": x}, {"y": y})
    oracle = tf.lite.Interpreter(str(model.save()))
    first = tensorkiln.load(model.path, signature="a", backend=backend)
    for key in "ab":
        x = random(3)
        assert_close(first.for_signature(key)(x), oracle.get_signature_runner(key)(x=x)["y"])


class Tensor(ctypes.Structure):
    _fields_ = (("data", ctypes.c_void_p), ("rank", ctypes.c_int32), ("shape", ctypes.c_int64 * 8))


class Library:
    """A session of a library named m, whose signatures each take and give one matrix."""

    def __init__(self, path):
        self.calls = ctypes.CDLL(path)
        self.calls.m_signature_input.restype = Tensor
        self.calls.m_error_message.restype = ctypes.c_char_p
        self.session = ctypes.c_void_p()
        assert self.calls.m_create(None, ctypes.byref(self.session)) == 0

    def run(self, number, x):
        given = self.calls.m_signature_input(number, 0, ctypes.c_void_p(x.ctypes.data))
        given.shape[0] = len(x)
        room = np.empty(1 << 14, np.float32)
        result = Tensor(room.ctypes.data)
        tensors = ctypes.byref(given), ctypes.byref(result)
        if self.calls.m_run_signature(self.session, number, *tensors) != 0:
            return self.calls.m_error_message(self.session).decode()
        elements = ctypes.cast(result.data, ctypes.POINTER(ctypes.c_float))
        return np.ctypeslib.as_array(elements, tuple(result.shape[: result.rank])).copy()


def signature_words(keys):
    return [f"--signature={key}" for key in keys]


@pytest.fixture
def build(kiln, shell, tmp_path):
    """Compiles signatures into a file of any kind, and loads that."""

    def run(model, file, keys, *words):
        kiln("compile", model, "-o", file, *signature_words(keys), *words)
        if file != "libm.so":
            whole = ["-Wl,--whole-archive", file, "-Wl,--no-whole-archive"]
            shell("gcc", "-std=c99", *STRICT, "-shared", "-fPIC", *whole, "-lm", "-o", "libm.so")
        return Library(tmp_path / "libm.so")

    return run


@pytest.mark.parametrize(
    "words",
    [
        ["libm.so"],
        ["libm.a", f"--target={BASELINE},host", "--shape=x=rows:3,4"],
        ["m.c"],
    ],
    ids=lambda words: words[0],
)
def test_a_library_shares_variables(learner, build, words):
    library = build(learner.path, words[0], KEYS, *words[1:])
    for _ in range(2):
        for key, x, y in learner.calls:
            assert_close(library.run(KEYS.index(key), x), y, label=key)
        library.calls.m_reset(library.session)
    for number in (-1, len(KEYS)):
        assert library.run(number, random(1, 4)) == "there is no signature of that number"


def test_shapes_and_bindings_apply_to_all_signatures_or_to_one(learners, build, tmp_path):
    words = ["--shape=x=2,4", "--shape=train:x=3,4", "--bind=double:x=1", "--shape=double:x=1,4"]
    library = build(learners["saved"].path, "libm.so", KEYS, *words)
    macros = dict(re.findall(r"#define M_(\w+) (\d+)", (tmp_path / "m.h").read_text()))
    sizes = [macros.get(f"{key.upper()}_INPUT_0_ELEMENTS") for key in KEYS]
    assert sizes == ["8", "12", "8", None]
    assert [macros[f"{key.upper()}_SIGNATURE"] for key in KEYS] == list("0123")
    assert "extent 2 along axis 0, but 3 is expected" in library.run(1, random(2, 4))


@pytest.mark.parametrize(
    ("word", "reason"),
    [
        ("--shape=steps:x=1,4", "has an input 'steps:x'; they have:\n  infer:x\n  train:x"),
        ("--output=y", "each keeps its own inputs and outputs"),
        ("--signature=trian", "'trian'"),
        ("--no-heap", "in the signature 'infer': "),
    ],
)
def test_refusals(learners, kiln, word, reason):
    words = ["compile", learners["saved"].path, "-o", "m.c", *signature_words(KEYS[:2]), word]
    assert reason in kiln(*words, status=1).stderr


@pytest.mark.parametrize("words", [["libm.so"], ["libm.so", "--optimize=size"], ["m.c"]], ids=str)
def test_weights_lie_once_whatever_the_batch(build, tmp_path, words):
    from flat_model import Model, Subgraph

    weights = random(256, 128)
    model = Model(tmp_path / "batches.tflite")
    batches = {"one": 1, "many": 48, "some": 5}
    for key, graph in zip(batches, [model, Subgraph(model), Subgraph(model)], strict=True):
        x = graph.input(batches[key], 128)
        y = graph.op("FULLY_CONNECTED", x, graph.constant(weights, "float32"), None)
        model.add_signature(key, graph, {"x": x}, {"y": y})
    # With AMX, the host's library would have a second level.
    target = "x86-64-v3" if platform.machine() == "x86_64" else "host"
    library = build(model.save(), words[0], batches, *words[1:], f"--target={target}")
    stated = re.search(r"M_WEIGHT_BYTES (\d+)", (tmp_path / "m.h").read_text())
    assert weights.nbytes <= int(stated[1]) < 1.1 * weights.nbytes
    assert (tmp_path / "libm.so").stat().st_size < 1.5 * weights.nbytes
    for number, rows in enumerate(batches.values()):
        x = random(rows, 128)
        assert_close(library.run(number, x), x @ weights.T)


@pytest.mark.parametrize("compiler", ["gcc -std=c99", "clang++-19 -x c++ -trigraphs"])
def test_keys_stay_text(kiln, shell, tmp_path, compiler):
    from flat_model import Model, Subgraph

    wild = '9"\\ */ %s ??/ \n{} kiln_x @$ é'
    keys = ["a-b", "A_b", "a_b_2", "count", "signature", "int", wild]
    model = Model(tmp_path / "keys.tflite")
    for number, key in enumerate(keys):
        graph = Subgraph(model) if number else model
        x = graph.input(number + 1)
        model.add_signature(key, graph, {key: x}, {"y": graph.op("ABS", x)})
    kiln("compile", model.save(), "-o", "m.c", *signature_words(keys))
    parts = re.findall(r"#define M_(\w+)_KEY ", (tmp_path / "m.h").read_text())
    assert parts[:6] == ["A_B", "A_B_2", "A_B_2_2", "COUNT", "SIGNATURE", "INT"]
    calls = "".join(
        f'printf("%s=%s=%d|", M_{part}_KEY, m_signature_input_info(M_{part}_SIGNATURE, 0).name, '
        f"M_{part}_INPUT_0_ELEMENTS);\n"
        for part in parts
    )
    (tmp_path / "main.c").write_text(
        f'#include <stdio.h>\n#include "m.h"\nint main(void) {{\n{calls}return 0;\n}}\n'
    )
    shell(*compiler.split(), *STRICT, "main.c", "m.c", "-lm")
    assert shell("./a.out") == "".join(f"{key}={key}={i + 1}|" for i, key in enumerate(keys))
