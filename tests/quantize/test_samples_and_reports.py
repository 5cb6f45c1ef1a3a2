"""The ways to give samples, what is refused, and what is shown."""

import os
from html.parser import HTMLParser

import keras
import numpy as np
import pytest
from PIL import Image

import tensorkiln
from quantized import normal, save_network

layers = keras.layers
SAMPLES = normal(16, 6, 6, 3)


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    def make_layers():
        picture = keras.Input((6, 6, 3), 1, name="x")
        return [
            picture,
            layers.Conv2D(4, 3, name="<b>&"),
            layers.Flatten(),
            layers.Dense(3, "softmax"),
        ]

    return save_network(tmp_path_factory.mktemp("network"), make_layers)[1]


def test_every_form_of_the_samples_gives_one_file(tmp_path, path):
    np.save(tmp_path / "x.npy", SAMPLES)
    np.save(tmp_path / "by_column.npy", np.asfortranarray(SAMPLES))
    np.savez_compressed(tmp_path / "x.npz", x=SAMPLES[:, 0], labels=np.arange(16))
    (tmp_path / "folder").mkdir()
    for number, sample in enumerate(SAMPLES):
        np.save(tmp_path / "folder" / f"{number:02}.npy", sample)
    forms = [tmp_path / name for name in ("x.npy", "by_column.npy", "x.npz", "folder")]
    forms += [
        SAMPLES,
        SAMPLES[:, 0].tolist(),
        {"x": SAMPLES},
        ([x] for x in SAMPLES),
        ({"x": x} for x in SAMPLES),
    ]
    contents = set()
    for data in forms:
        report = tensorkiln.quantize(path, tmp_path / "out.tflite", data)
        assert (report.scheme, report.calibration_samples, report.judging_samples) == (
            "int8",
            12,
            4,
        )
        contents.add((tmp_path / "out.tflite").read_bytes())
    assert len(contents) == 1


def test_a_folder_of_pictures_is_read_as_run_reads_them(kiln, tmp_path, path):
    pixels = np.random.default_rng(0).integers(256, size=(16, 6, 6, 3), dtype=np.uint8)
    for number, picture in enumerate(pixels):
        folder = tmp_path / "photos" / f"class{number // 8}"
        folder.mkdir(parents=True, exist_ok=True)
        Image.fromarray(picture).save(folder / f"{number % 8}.PNG")
    (tmp_path / "photos" / ".DS_Store").write_text("x")
    (tmp_path / "photos" / "labels.txt").write_text("x")
    done = kiln(
        "quantize", path, "--data", "photos", "--mean", "128", "--std", "64", "-o", "a.tflite"
    )
    assert "left out 'photos/labels.txt'" in done.stderr
    assert "the same top class" in done.stdout
    tensorkiln.quantize(path, tmp_path / "b.tflite", (np.float32(pixels) - 128) / 64)
    assert (tmp_path / "a.tflite").read_bytes() == (tmp_path / "b.tflite").read_bytes()


def with_nan():
    samples = SAMPLES.copy()
    samples[5, 0, 1, 2, 0] = np.nan
    return samples


@pytest.mark.parametrize(
    ("arrays", "cause"),
    [
        ({"x": SAMPLES[:3]}, "has 3 samples, which is too few"),
        ({"x": SAMPLES[:0]}, "has 0 samples"),
        ({"x": with_nan()}, "sample 5 of 'bad.npz': it holds NaN"),
        ({"x": SAMPLES[..., :2]}, "[1,6,6,2]"),
        ({"x": SAMPLES.astype(np.int32)}, "int32"),
        ({"a": SAMPLES, "b": SAMPLES}, "no array for the input 'x'"),
        ({"x": SAMPLES, "labels": np.arange(9)}, "'labels' has 9 samples"),
        ({"x": np.float32(1)}, "no axis of samples"),
    ],
)
def test_bad_samples_are_named(kiln, tmp_path, path, arrays, cause):
    np.savez(tmp_path / "bad.npz", **arrays)
    message = kiln("quantize", path, "--data", "bad.npz", "-o", "out.tflite", status=1).stderr
    assert cause in message and "bad.npz" in message
    assert not (tmp_path / "out.tflite").exists()


@pytest.mark.parametrize(
    ("words", "status", "cause"),
    [
        ("--scheme int8 -o m.tflite", 1, "needs samples"),
        ("--scheme float16 --integer-io -o m.tflite", 1, "no integer activations"),
        ("--max-error 1% -o m.tflite", 2, "--data"),
        ("--data x.npy --max-error 2 -o m.tflite", 2, "such as 1%"),
        ("--data x.npy -o x.npy", 1, "would overwrite"),
        ("--data x.npy --report ./m.tflite -o m.tflite", 1, "the same file"),
        ("--data x.npy --report missing/page.html -o m.tflite", 1, "missing/page.html"),
        ("--data missing.npy -o m.tflite", 1, "missing.npy"),
    ],
)
def test_what_is_refused(kiln, tmp_path, path, words, status, cause):
    np.save(tmp_path / "x.npy", SAMPLES)
    assert cause in kiln("quantize", path, *words.split(), status=status).stderr
    assert not (tmp_path / "m.tflite").exists()


def test_a_quantised_model_is_refused(kiln, quantized_model):
    assert "quantised" in kiln("quantize", quantized_model, "-o", "m.tflite", status=1).stderr


def test_an_iterator_may_raise_or_fork(tmp_path, path):
    def samples():
        yield SAMPLES[0]
        if (child := os.fork()) == 0:
            os._exit(0)
        os.waitpid(child, 0)
        raise KeyError("from the iterator")

    with pytest.raises(KeyError, match="from the iterator"):
        tensorkiln.quantize(path, tmp_path / "out.tflite", samples())
    assert not list(tmp_path.iterdir())


def test_the_page_has_a_bar_for_each_layer_and_keeps_names_as_text(kiln, tmp_path, path):
    np.save(tmp_path / "x.npy", SAMPLES)
    kiln("quantize", path, "--data", "x.npy", "--report", "page.html", "-o", "<script>.tflite")
    tags, texts = [], []
    parser = HTMLParser()
    parser.handle_starttag = lambda tag, attributes: tags.append(tag)
    parser.handle_data = texts.append
    parser.feed((tmp_path / "page.html").read_text())
    assert not {"script", "b"} & set(tags)
    assert "<b>&" in "".join(texts) and "<script>.tflite" in "".join(texts)
    assert tags.count("rect") == 3
