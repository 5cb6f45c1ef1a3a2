import numpy as np
import pytest
from PIL import Image

from checks import random
from sample_models import DEMO, DIGITS, write_identity

SEVEN = ["--input", DEMO / "digit.png", "--std", "255"]


@pytest.fixture
def photo(tmp_path):
    pixels = random(30, 40, 3, dtype=np.uint8, high=256)
    Image.fromarray(pixels).save(tmp_path / "photo.png")
    return pixels


@pytest.fixture
def feed(kiln_run, tmp_path):
    """Returns what an image file becomes at an input of this type and shape."""

    def run(file, dtype, shape, *words):
        model = write_identity(tmp_path / "identity.pb", dtype, shape)
        return kiln_run(model, "--input", file, *words)["y:0"]

    return run


@pytest.mark.parametrize("size", [(11, 13), (45, 70), (21, 28), (1, 39)])
def test_resizing_is_antialiased_bilinear(feed, photo, size):
    channels = [Image.fromarray(np.float32(photo[..., i])) for i in range(3)]
    expected = np.dstack([part.resize(size[::-1], Image.Resampling.BILINEAR) for part in channels])
    actual = feed("photo.png", np.float32, (1, *size, 3))[0]
    np.testing.assert_allclose(actual, expected, atol=0.01)


def test_mean_and_deviation_for_each_channel(feed, photo):
    actual = feed("photo.png", np.float32, (None, None, None, 3), "--mean", "1,2,3", "--std", "2")
    np.testing.assert_array_equal(actual, (photo[None] - np.float32([1, 2, 3])) / 2, strict=True)


def test_channels_first(feed, photo):
    actual = feed("photo.png", np.uint8, (1, 3, 30, 40))
    np.testing.assert_array_equal(actual, photo.transpose(2, 0, 1)[None], strict=True)


@pytest.mark.parametrize("shape", [(1, 30, 40, 1), (1, 30, 40), (30, 40)])
def test_colour_becomes_grey(feed, photo, shape):
    grey = np.asarray(Image.fromarray(photo).convert("L"))
    np.testing.assert_allclose(feed("photo.png", np.float32, shape), grey.reshape(shape), atol=2)


@pytest.mark.parametrize("file_format", ["BMP", "JPEG"])
def test_other_formats(feed, tmp_path, file_format):
    Image.new("RGB", (9, 7), (200, 100, 50)).save(tmp_path / "flat.image", file_format)
    actual = feed("flat.image", np.float32, (4, 4, 3))
    np.testing.assert_allclose(actual, np.broadcast_to([200, 100, 50], (4, 4, 3)), atol=2)


@pytest.mark.parametrize(
    ("words", "expected"),
    [([], 200 - 128), (["--raw-pixels"], 200 - 256), (["--std", "400"], 63)],
)
def test_pixels_for_a_quantised_input(kiln_run, quantized_model, tmp_path, words, expected):
    Image.new("L", (4, 4), 200).save(tmp_path / "grey.png")
    stored = kiln_run(quantized_model, "--input", "grey.png", "--output", "x", *words)["x"]
    assert np.unique(stored).tolist() == [expected]


def test_images_that_cannot_be_used(kiln, dense_model, photo):
    for words, reason in [
        ([dense_model, "--input", "photo.png"], "float32[?,4], which does not take an image"),
        ([DIGITS, "--input", "photo.png", "--mean", "1,2,3"], "--mean has 3 values"),
        ([DIGITS, "--input", "photo.png", "--std", "0"], "--std must not be zero"),
    ]:
        assert reason in kiln("run", *words, status=1).stderr


@pytest.mark.parametrize(("start", "newline"), [("", "\n"), ("\ufeff", "\r\n"), ("", "\r")])
def test_labels(kiln, tmp_path, start, newline):
    names = (DEMO / "labels.txt").read_text().split()
    (tmp_path / "labels.txt").write_bytes((start + newline.join([*names, "", ""])).encode())
    done = kiln("run", DIGITS, *SEVEN, "--labels", "labels.txt", "--top", 20)
    labels, scores = zip(
        *(line.split(maxsplit=1) for line in done.stdout.splitlines()), strict=True
    )
    assert labels[0] == "seven"
    assert sorted(labels) == sorted(names)
    assert list(scores) == sorted(scores, reverse=True)


def test_top_without_labels_prints_numbers(kiln):
    assert kiln("run", DIGITS, *SEVEN, "--top", 1).stdout.split()[:2] == ["class", "7"]


@pytest.mark.parametrize(
    ("classes", "first", "count", "expected"),
    [
        (1001, "background", 1001, "line5"),
        (1000, "background", 1001, "line6"),
        (1001, "tench", 1000, "line4"),
        (1000, "tench", 1001, None),
        (10, "background", 11, None),
    ],
)
def test_a_background_class_is_skipped_only_where_that_is_clear(
    kiln, tmp_path, classes, first, count, expected
):
    model = write_identity(tmp_path / "scores.pb", np.float32, (1, classes))
    np.save(tmp_path / "x.npy", np.float32(np.arange(classes) == 5)[None])
    (tmp_path / "labels").write_text("\n".join([first, *(f"line{i}" for i in range(1, count))]))
    done = kiln("run", model, "--input", "x.npy", "--labels", "labels", status=0 if expected else 1)
    if expected:
        assert done.stdout.split()[:2] == [expected, "1.0000"]
    else:
        assert f"{count} labels, but no output has that many classes" in done.stderr
