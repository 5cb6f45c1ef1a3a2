"""`kiln run` applies what a model's metadata says to the tensor that it is said of."""

import wave
import zipfile

import flatbuffers
import numpy as np
import pytest
from PIL import Image

from flat_model import Kind, Subgraph, schema

PIXEL = [200, 30, 50]


def add_metadata(model, *subgraphs, files=None):
    """Saves the model. Each subgraph is a list of notes on its inputs, and one on its outputs."""
    builder = flatbuffers.Builder()

    def table(offsets, small=(), numbers=()):
        builder.StartObject(8)
        for slot, offset in offsets.items():
            builder.PrependUOffsetTRelativeSlot(slot, offset, 0)
        for slot, value in small:
            builder.PrependInt8Slot(slot, value, 0)
        for slot, value in enumerate(numbers):
            builder.PrependUint32Slot(slot, value, 0)
        return builder.EndObject()

    def list_of(*offsets):
        builder.StartVector(4, len(offsets), 4)
        for offset in offsets[::-1]:
            builder.PrependUOffsetTRelative(offset)
        return builder.EndVector()

    def tensor(scaling=None, labels=None, sound=None):
        fields = {}
        if sound:
            fields[3] = table({1: table({}, numbers=sound)}, [(0, 4)])
        if scaling:
            numbers = [builder.CreateNumpyVector(np.float32(values)) for values in scaling]
            fields[4] = list_of(table({1: table(dict(enumerate(numbers)))}, [(0, 1)]))
        if labels:
            fields[6] = list_of(table({0: builder.CreateString(labels)}, [(2, 2)]))
        return table(fields)

    def subgraph(sides):
        lists = [list_of(*(tensor(**notes) for notes in side)) for side in sides]
        return table(dict(enumerate(lists, 2)))

    builder.Finish(table({3: list_of(*map(subgraph, subgraphs))}), file_identifier=b"M001")
    entry = schema.MetadataT()
    entry.name, entry.buffer = "TFLITE_METADATA", model.add_buffer(bytes(builder.Output()))
    model.metadata.append(entry)
    with zipfile.ZipFile(model.save(), "a") as archive:
        for name, text in (files or {}).items():
            archive.writestr(name, text)


@pytest.fixture(autouse=True)
def image(tmp_path):
    Image.new("RGB", (4, 4), tuple(PIXEL)).save(tmp_path / "image.png")


@pytest.fixture
def printed(kiln, model):
    return lambda *words: kiln("run", model.path, "--backend", "reference", *words).stdout.split()


@pytest.fixture
def results(kiln_run, model):
    return lambda *words: kiln_run(model.path, "--backend", "reference", *words)


def test_labels_and_normalization(model, printed):
    model.op("MEAN", model.input(1, 4, 4, 3), [1, 2])
    notes = [{"scaling": ([190, 0, 0], [10, 10, 100])}], [{"labels": "colours.txt"}]
    add_metadata(model, notes, files={"colours.txt": "\ufeffred\r\ngreen \r\nblue\r\n\r\n"})
    assert printed("--input", "image.png") == ["green", "3.0000", "red", "1.0000", "blue", "0.5000"]
    assert printed("--input", "image.png", "--std", 100, "--top", 1) == ["red", "2.0000"]


def test_each_input_has_its_own_normalization(model, results):
    inputs = dict(zip("cba", (model.input(1, 1, 1, 3) for _ in range(3)), strict=True))
    outputs = {key.upper(): model.op("ABS", tensor) for key, tensor in inputs.items()}
    model.add_signature("serving_default", model, dict(sorted(inputs.items())), outputs)
    add_metadata(model, ([{"scaling": ([0], [2])}, {}, {"scaling": ([10], [10])}], []))
    expected = {"A": [19, 2, 4], "B": PIXEL, "C": [100, 15, 25]}
    for names in ("abc", [tensor.name for tensor in inputs.values()], ["input_0", "b", "input_2"]):
        actual = results(*(f"--input={name}=image.png" for name in names))
        assert {key: array.ravel().tolist() for key, array in actual.items()} == expected
    assert results("--input", "image.png", "--output", "A")["A"].ravel().tolist() == expected["A"]


def test_an_inner_tensor_has_no_normalization(model, results):
    inner = model.op("NEG", model.input(1, 1, 1, 3))
    inner.record.shape = [1, 1, 1, 3]
    y = model.op("ABS", inner)
    add_metadata(model, ([{"scaling": ([0], [2])}], []))
    assert results(f"--input={inner.name}=image.png")[y.name].ravel().tolist() == PIXEL


@pytest.mark.parametrize(
    ("kind", "expected"),
    [("uint8", PIXEL), ("int32", PIXEL), (Kind("int8", 0.25, 3), [43, 9, 13])],
)
def test_integers_are_normalized_only_with_a_scale(model, results, kind, expected):
    x = model.input(1, 1, 1, 3, kind=kind)
    model.outputs = [x]
    add_metadata(model, ([{"scaling": ([0], [20])}], []))
    assert results("--input", "image.png")[x.name].ravel().tolist() == expected


def test_each_output_has_its_own_labels(model, printed):
    x = model.input(1, 2)
    plain, size, side = model.outputs = [model.op(op, x) for op in ("RELU", "ABS", "NEG")]
    model.add_signature("serving_default", model, {"x": x}, {"a": side, "b": size, "c": plain})
    files = {"sizes": "small\nlarge", "sides": "left\nright"}
    add_metadata(model, ([], [{}, {"labels": "sizes"}, {"labels": "sides"}]), files=files)
    words = ["--bind", f"x={model.path}.npy"]
    np.save(f"{model.path}.npy", np.float32([[1, 2]]))
    heads = ["a:", "left", "-1.0000", "b:", "large", "2.0000"]
    assert printed(*words, "--top", 1) == [*heads, "c", "float32[1,2]", "1", "2"]
    for name in ("b", size.name, "output_1"):
        assert printed(*words, "--output", name)[0] == "large"
    assert printed(*words, "--output", "c") == ["c", "float32[1,2]", "1", "2"]
    assert printed(*words, "--output", "x", "--top", 1) == ["class", "1", "2.0000"]


def test_each_signature_has_its_own_subgraphs_notes(model, printed):
    for key, graph in [("first", model), ("second", Subgraph(model)), ("third", Subgraph(model))]:
        x = graph.input(1, 4, 4, 3)
        model.add_signature(key, graph, {"x": x}, {"y": graph.op("MEAN", x, [1, 2])})
    notes = [([{"scaling": ([0], [n])}], [{"labels": f"{n}"}]) for n in (2, 4)]
    add_metadata(model, *notes, files={"2": "red\ngreen\nblue", "4": "rot\ngrün\nblau"})
    words = ["--input", "image.png", "--top", 1, "--signature"]
    assert printed(*words, "first") == ["red", "100.0000"]
    assert printed(*words, "second") == ["rot", "50.0000"]
    assert printed(*words, "third") == ["class", "0", "200.0000"]


@pytest.mark.parametrize(
    ("rate", "channels", "complaint"),
    [
        (8000, 2, None),
        (44100, 2, "has a sample rate of 44100 Hz, but the model's metadata asks for 8000 Hz"),
        (8000, 1, "has 1 channel(s), but the model's metadata asks for 2"),
    ],
)
def test_a_sounds_rate_and_channels(model, kiln, results, tmp_path, rate, channels, complaint):
    y = model.op("ABS", model.input(1, 8))
    add_metadata(model, ([{"sound": (8000, 2)}], []))
    with wave.open(str(tmp_path / "sound.wav"), "wb") as file:
        file.setparams((channels, 2, rate, 0, "NONE", ""))
        file.writeframes(np.arange(8, dtype="<i2").tobytes())
    if complaint:
        assert complaint in kiln("run", model.path, "--input", "sound.wav", status=1).stderr
    else:
        assert (results("--input", "sound.wav")[y.name] * 32768).tolist() == [list(range(8))]
