"""Converting a TFLite file keeps its metadata, the order of its tensors and its kinds of state."""

import io
import zipfile

import flatbuffers
import numpy as np
import pytest
from flatbuffers.table import Table
from PIL import Image
from tensorflow.lite.python import schema_py_generated as schema

from checks import assert_close
from converted import Converted
from flat_model import ACTIVATIONS, Model


def write_notes(inputs, outputs):
    """Metadata that names the tensors and has an author. Each output has labels of its name."""
    builder = flatbuffers.Builder()

    def table(links, small=()):
        builder.StartObject(8)
        for slot, link in links.items():
            builder.PrependUOffsetTRelativeSlot(slot, link, 0)
        for slot, value in small:
            builder.PrependInt8Slot(slot, value, 0)
        return builder.EndObject()

    def list_of(*links):
        builder.StartVector(4, len(links), 4)
        for link in links[::-1]:
            builder.PrependUOffsetTRelative(link)
        return builder.EndVector()

    def describe(name):
        labels = table({0: builder.CreateString(f"{name}.txt")}, [(2, 2)])
        return table({0: builder.CreateString(name), 6: list_of(labels)})

    subgraph = table({2: list_of(*map(describe, inputs)), 3: list_of(*map(describe, outputs))})
    builder.Finish(table({3: list_of(subgraph), 4: builder.CreateString("Ada")}), b"M001")
    return bytes(builder.Output())


def read_notes(content):
    """The author, and the names of the first subgraph's inputs and outputs."""

    def text(table, slot):
        offset = table.Offset(4 + 2 * slot)
        return table.String(table.Pos + offset).decode() if offset else None

    def tables(table, slot):
        offset = table.Offset(4 + 2 * slot)
        places = range(table.Vector(offset), table.Vector(offset) + 4 * table.VectorLen(offset), 4)
        return [Table(content, table.Indirect(place)) for place in places]

    assert content[4:8] == b"M001"
    root = Table(content, int.from_bytes(content[:4], "little"))
    subgraph = tables(root, 3)[0]
    return text(root, 4), *([text(x, 0) for x in tables(subgraph, slot)] for slot in (2, 3))


def add_metadata(model, name, content):
    model.metadata.append(schema.MetadataT())
    model.metadata[-1].name, model.metadata[-1].buffer = name, model.add_buffer(content)


def metadata_of(converted):
    buffers = converted.model.buffers
    return {x.name.decode(): buffers[x.buffer].data.tobytes() for x in converted.model.metadata}


def archive_of(files, prefix=b""):
    stream = io.BytesIO(prefix)
    with zipfile.ZipFile(stream, "a") as archive:
        archive.comment = b"packed"
        for name, text in files.items():
            archive.writestr(name, text)
    return stream.getvalue()


LABELS = {"plus.txt": "red\ngreen\nblue\n", "minus.txt": "cyan\nmagenta\nyellow\n"}


@pytest.fixture
def described(tmp_path):
    """A model whose signature lists its tensors in another order than its subgraph does."""
    model = Model(tmp_path / "model.tflite")
    zebra, apple = model.input(1, 1, 1, 3), model.input(1, 1, 1, 3)
    plus, minus = (model.op(op, zebra, apple) for op in ("ADD", "SUB"))
    inputs, outputs = {"apple": apple, "zebra": zebra}, {"minus": minus, "plus": plus}
    model.add_signature("serving_default", model, inputs, outputs)
    add_metadata(model, "TFLITE_METADATA", write_notes(["zebra", "apple"], ["plus", "minus"]))
    add_metadata(model, "licence", b"free")
    add_metadata(model, "OfflineMemoryAllocation", bytes(12))
    model.path.write_bytes(archive_of(LABELS, model.save().read_bytes()))
    return model


def test_tensors_keep_their_positions_and_their_metadata(described):
    converted = Converted(described.path)
    metadata = metadata_of(converted)
    assert read_notes(metadata.pop("TFLITE_METADATA")) == (
        "Ada",
        ["zebra", "apple"],
        ["plus", "minus"],
    )
    assert metadata == {"licence": b"free"}
    interpreter = next(converted.interpreters())
    original = type(interpreter)(str(described.path))
    for ports in (type(interpreter).get_input_details, type(interpreter).get_output_details):
        assert [x["name"] for x in ports(interpreter)] == [x["name"] for x in ports(original)]
    ones = np.ones((1, 1, 1, 3), np.float32)
    assert_close(interpreter.get_signature_runner()(zebra=ones * 5, apple=ones)["minus"], ones * 4)


def test_metadata_follows_a_part_of_the_model(described):
    words = ["--bind", "zebra=1", "--output", "t0", "--output", "minus"]
    notes = metadata_of(Converted(described.path, *words))["TFLITE_METADATA"]
    assert read_notes(notes) == ("Ada", ["apple"], ["minus", None])


@pytest.mark.parametrize("is_joined", [False, True])
def test_packed_files_are_kept(described, kiln, tmp_path, is_joined):
    if is_joined:
        described.path.write_bytes(described.save().read_bytes() + archive_of(LABELS))
    path = Converted(described.path, "--bind", "apple=0", "--output", "minus").path
    with zipfile.ZipFile(path) as archive:
        assert {name: archive.read(name).decode() for name in archive.namelist()} == LABELS
    Image.new("RGB", (1, 1), (9, 200, 50)).save(tmp_path / "image.png")
    printed = kiln("run", path, "--input", "image.png", "--raw-pixels", "--backend", "reference")
    assert printed.stdout.split()[0] == "magenta"


def test_damaged_metadata_is_refused(described, kiln):
    whole = described.path.read_bytes()
    described.path.write_bytes(whole.replace(b"PK\1\2", b"PK??"))
    assert "damaged" in kiln("convert", described.path, "-o", "out.tflite", status=1).stderr
    notes = described.buffers[described.metadata[0].buffer]
    for size in 2, 30, 60:
        notes.data = np.frombuffer(write_notes(["zebra"], ["plus"])[:size], np.uint8)
        assert "damaged" in kiln("convert", described.save(), "-o", "out.tflite", status=1).stderr
    notes.data = None
    kiln("convert", described.save(), "-o", "out.tflite")


def test_a_reset_clears_recurrent_state(tmp_path):
    model = Model(tmp_path / "model.tflite", steps=3)
    x = model.input(2, 3)
    for _ in range(2):
        operands = model.weights(3, 3), model.weights(3, 3), model.weights(3), model.variable(2, 3)
        x = model.op("RNN", x, *operands, fusedActivationFunction=ACTIVATIONS.TANH)
    expected = [results[x.name] for results in model.run_tflite()]
    feeds = model.inputs[0].feeds
    converted = Converted(model.save())
    for interpreter in converted.interpreters():
        runner = interpreter.get_signature_runner()
        for _ in range(2):
            for feed, answer in zip(feeds, expected, strict=True):
                assert_close(runner(t0=feed)[x.name], answer)
            interpreter.reset_all_variables()
    assert_close(np.array(converted.run_in_micro(*zip(feeds)))[:, 0], expected)


def test_a_floor_division_is_not_rounded_first(tmp_path):
    model = Model(tmp_path / "model.tflite")
    a, b = (model.feed(values, "float32") for values in ([1, -1, 7, 6], [0.1, 0.1, -2, 3]))
    quotient = model.op("FLOOR_DIV", a, b)
    runner = next(Converted(model.save()).interpreters()).get_signature_runner()
    assert_close(runner(**model.feeds())[quotient.name], model.run_tflite()[0][quotient.name])
