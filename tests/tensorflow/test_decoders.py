"""Images and sounds that a model decodes itself."""

import io

import numpy as np
import pytest
import tensorflow as tf
from PIL import Image

import checks
import differential
import tensorkiln
from differential import (
    assert_fails_like_tensorflow,
    assert_matches_tensorflow,
    random,
    strings,
    trace,
)


@pytest.fixture
def without_c(monkeypatch):
    backends = [backend for backend in checks.BACKENDS if backend != "c"]
    for module in (checks, differential):
        monkeypatch.setattr(module, "BACKENDS", backends)


def picture(mode="RGB"):
    smooth = Image.fromarray(random(5, 6, 4, dtype=np.uint8, high=256)).resize((45, 37))
    return smooth.convert("RGB").convert(mode) if mode in ("CMYK", "P") else smooth.convert(mode)


def central_square(file):
    height, width, _ = tf.unstack(tf.io.extract_jpeg_shape(file))
    side = tf.minimum(height, width) * 7 // 8
    return tf.io.decode_and_crop_jpeg(
        file, [(height - side) // 2, (width - side) // 2, side, side], 3
    )


def encode(image, kind, **options):
    file = io.BytesIO()
    image.save(file, kind, **options)
    return strings(file.getvalue())


@pytest.mark.parametrize(
    ("mode", "options"),
    [("RGB", {}), ("RGB", {"progressive": True, "subsampling": 0}), ("L", {}), ("CMYK", {})],
)
def test_jpeg(without_c, mode, options):
    def function(x):
        return (
            [
                tf.io.decode_jpeg(x, channels)
                for channels in ((0, 3) if mode == "CMYK" else (0, 1, 3))
            ],
            tf.io.decode_jpeg(x, 3, ratio=4),
            tf.io.extract_jpeg_shape(x),
            central_square(x),
            tf.io.decode_jpeg(x, 3, fancy_upscaling=False, dct_method="INTEGER_ACCURATE"),
            [tf.io.decode_and_crop_jpeg(x, box, 3) for box in ([3, 17, 20, 15], [0, 16, 37, 29])],
            [tf.io.decode_image(x, 3, dtype) for dtype in (tf.uint16, tf.float32)],
        )

    assert_matches_tensorflow(function, encode(picture(mode), "JPEG", **options))


@pytest.mark.parametrize(
    ("mode", "options"),
    [
        *[(mode, {}) for mode in ("1", "L", "LA", "RGB", "RGBA", "P", "I;16")],
        *[("P", {"transparency": 3}), ("L", {"transparency": 100}), ("P", {"bits": 4})],
    ],
)
def test_png(without_c, mode, options):
    deep = Image.fromarray(random(9, 7, dtype=np.uint16, high=65536))

    def function(x):
        return (
            [tf.io.decode_png(x, channels) for channels in (0, 1, 3, 4)],
            [tf.io.decode_image(x, 0, dtype) for dtype in (tf.uint16, tf.float32)],
            tf.io.decode_jpeg(x, 3),
        )

    image = deep if mode == "I;16" else picture(mode)
    assert_matches_tensorflow(function, encode(image, "PNG", **options))


@pytest.mark.parametrize("mode", ["L", "RGB", "RGBA"])
def test_bmp(without_c, mode):
    assert_matches_tensorflow(
        lambda x: [tf.io.decode_bmp(x, channels) for channels in (0, 3, 4)],
        encode(picture(mode), "BMP"),
    )


def test_gif(without_c):
    frames = [picture("P")]
    for corner in (3, 20):
        frames.append(frames[-1].copy())
        frames[-1].paste(corner, (corner, 5, corner + 9, 30))
    moving = encode(frames[0], "GIF", save_all=True, append_images=frames[1:])
    assert_matches_tensorflow(
        lambda x, y: (
            [tf.io.decode_gif(x), tf.io.decode_image(x, 3, expand_animations=False)],
            tf.io.decode_png(y),
        ),
        *(moving, encode(frames[0], "GIF", transparency=7)),
    )
    assert_fails_like_tensorflow(tf.io.decode_jpeg, moving, match="has 3 frames")


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "GIF", "BMP"])
def test_truncated_images(without_c, kind):
    whole = encode(picture(), kind).item()
    assert_fails_like_tensorflow(
        lambda x: tf.map_fn(lambda file: tf.io.decode_png(file, 3)[0, 0], x, tf.uint8),
        strings([whole, whole[: len(whole) // 2]]),
        match="input 'x0.*', element 1: the image is damaged",
    )


def test_a_small_file_of_a_huge_image_is_refused(tmp_path, backend):
    file = encode(Image.new("1", (3000, 3000)), "PNG")
    path = trace(lambda x: tf.io.decode_png(x, 3), file).save(tmp_path / "model.pb")
    message = "generated C cannot" if backend == "c" else "tensor_bytes"
    with pytest.raises(tensorkiln.Error, match=message):
        tensorkiln.load(path, backend=backend, limits={"tensor_bytes": 1 << 20})(file)


def test_wav():
    file = strings(tf.audio.encode_wav(random(50, 2), 22050).numpy())
    assert_matches_tensorflow(
        lambda x: [tf.audio.decode_wav(x, *sizes) for sizes in [(-1, -1), (1, 20), (3, 64)]], file
    )
    for bad, message in [(file.item()[:-9], "truncated"), (b"OggS" * 20, "not a WAV")]:
        assert_fails_like_tensorflow(tf.audio.decode_wav, strings(bad), match=message)
