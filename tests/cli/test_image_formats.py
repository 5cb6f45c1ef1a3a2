"""Each kind of image file gives the pixels that TensorFlow or Pillow gives, or is refused."""

import functools
import io
import struct
import zlib

import numpy as np
import pytest
from PIL import ExifTags, Image, ImageOps

from checks import random
from sample_models import DIGITS, write_identity

GREY, RGB, PALETTE, GREY_ALPHA, RGBA = 0, 2, 3, 4, 6
SAMPLES = {GREY: 1, RGB: 3, PALETTE: 1, GREY_ALPHA: 2, RGBA: 4}
# The first row and column of each pass, and their steps.
ADAM7 = [(0, 0, 8, 8), (0, 4, 8, 8), (4, 0, 8, 4), (0, 2, 4, 4), (2, 0, 4, 2), (0, 1, 2, 2)]
ADAM7 += [(1, 0, 2, 1)]


@pytest.fixture(scope="module")
def echo(tmp_path_factory):
    @functools.cache
    def write(dtype, channels):
        path = tmp_path_factory.mktemp("echo") / "echo.pb"
        return write_identity(path, dtype, (None, None, channels))

    return write


@pytest.fixture
def read(kiln_run, echo, tmp_path):
    """What a file's content becomes at an input of open height and width."""

    def run(content, channels=3, dtype=np.uint8, words=()):
        (tmp_path / "an.image").write_bytes(content)
        words = ["--input", "an.image", "--backend", "reference", *words]
        return kiln_run(echo(dtype, channels), *words)["y:0"]

    return run


@pytest.fixture
def refusal(kiln, tmp_path):
    def run(content, *words, model=DIGITS):
        (tmp_path / "an.image").write_bytes(content)
        message = kiln("run", model, "--input", "an.image", *words, status=1).stderr
        assert "'an.image'" in message
        assert "internal" not in message
        return message

    return run


def noise(mode="RGB", height=19, width=27):
    content = random(height, width, len(mode), dtype=np.uint8, high=256).tobytes()
    return Image.frombytes(mode, (width, height), content)


def encode(image, file_format, **options):
    file = io.BytesIO()
    image.save(file, file_format, **options)
    return file.getvalue()


def chunk(name, data):
    return struct.pack(">I", len(data)) + name + data + struct.pack(">I", zlib.crc32(name + data))


def png(values, kind, bits, before=b"", after=b"", interlaced=False):
    """Pillow writes neither interlacing nor colour of 16 bits."""
    rows = b""
    for top, left, down, across in ADAM7 if interlaced else [(0, 0, 1, 1)]:
        for row in values[top::down, left::across]:
            digits = (row.reshape(-1, 1) >> np.arange(bits)[::-1]) & 1
            rows += b"\0" + np.packbits(digits).tobytes() if row.size else b""
    header = struct.pack(">IIBBBBB", values.shape[1], len(values), bits, kind, 0, 0, interlaced)
    start = b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", header) + before
    return start + chunk(b"IDAT", zlib.compress(rows)) + after + chunk(b"IEND", b"")


def png_values(kind, bits):
    return random(11, 13, SAMPLES[kind], dtype=np.int64, low=0, high=1 << bits)


def exif(orientation, endian="<"):
    tags = Image.Exif()
    tags.endian = endian
    tags[ExifTags.Base.Make] = "Camera"
    tags[ExifTags.Base.Orientation] = orientation
    return tags.tobytes()


def tensorflow_pixels(content, channels, dtype=np.uint8):
    import tensorflow as tf

    return tf.io.decode_image(content, channels, dtype).numpy()


def assert_equal(actual, expected):
    np.testing.assert_array_equal(actual, expected, strict=True)


@pytest.mark.parametrize("channels", [1, 3])
@pytest.mark.parametrize(
    ("mode", "options"),
    [
        ("L", {}),
        ("RGB", {"subsampling": "4:4:4", "quality": 98}),
        ("RGB", {"subsampling": "4:2:2"}),
        ("RGB", {"subsampling": "4:2:0", "restart_marker_blocks": 2}),
        ("RGB", {"progressive": True}),
        ("RGB", {"keep_rgb": True}),
    ],
)
def test_jpeg_is_tensorflows(read, mode, options, channels):
    content = encode(noise(mode), "JPEG", **options)
    assert_equal(read(content, channels), tensorflow_pixels(content, channels))


@pytest.mark.parametrize("is_from_adobe", [True, False])
def test_jpeg_of_inks(read, is_from_adobe):
    content = encode(noise("CMYK"), "JPEG")
    content = content if is_from_adobe else content.replace(b"Adobe", b"Other")
    colours = tensorflow_pixels(content, 3)
    assert_equal(read(content), colours)
    np.testing.assert_allclose(read(content, 1)[..., 0], colours @ [0.299, 0.587, 0.114], atol=0.51)


@pytest.mark.parametrize("mode", ["L", "RGB", "CMYK"])
def test_jpeg_is_opaque(read, mode):
    content = encode(noise(mode), "JPEG")
    assert_equal(read(content, 4), np.insert(tensorflow_pixels(content, 3), 3, 255, axis=2))


def test_jpeg_with_what_cameras_add(read):
    content = encode(noise(), "JPEG")
    padded = content.replace(b"\xff\xda", b"\0\0\0\xff\xda", 1) + b"a motion photo's video"
    assert_equal(read(padded), tensorflow_pixels(content, 3))


@pytest.mark.parametrize("channels", [1, 3])
@pytest.mark.parametrize(
    ("kind", "bits"),
    [(GREY, 1), (GREY, 4), (GREY, 16), (GREY_ALPHA, 8), (RGB, 8), (RGB, 16), (RGBA, 8), (RGBA, 16)],
)
def test_png_is_tensorflows(read, kind, bits, channels):
    values = png_values(kind, bits)
    gamma = chunk(b"gAMA", struct.pack(">I", 70000))
    for content in (png(values, kind, bits), png(values, kind, bits, gamma, interlaced=True)):
        for dtype in (np.uint8, np.uint16)[: 1 + (bits == 16)]:
            expected = tensorflow_pixels(content, channels, dtype)
            assert_equal(read(content, channels, dtype), expected)


@pytest.mark.parametrize(
    ("kind", "bits", "before"),
    [
        (GREY, 2, b""),
        (GREY, 8, chunk(b"tRNS", b"\0\x07")),
        (GREY_ALPHA, 8, b""),
        (RGB, 8, b""),
        (RGBA, 8, b""),
        (PALETTE, 4, chunk(b"PLTE", bytes(range(0, 240, 5)))),
        (PALETTE, 4, chunk(b"PLTE", bytes(range(0, 240, 5))) + chunk(b"tRNS", b"\0\x80")),
    ],
    ids=range(7),
)
def test_palettes_and_transparency(read, kind, bits, before):
    values = png_values(kind, bits)
    values[0, 0] = 7 % (1 << bits)
    content = png(values, kind, bits, before)
    expected = Image.open(io.BytesIO(content)).convert("RGBA")
    assert_equal(read(content, 4), np.asarray(expected))
    assert_equal(read(content, 3), np.asarray(expected)[..., :3])
    np.testing.assert_allclose(read(content, 1)[..., 0], np.float32(expected.convert("L")), atol=1)


@pytest.mark.parametrize(
    ("dtype", "words", "expect"),
    [
        (np.uint16, [], lambda stored: stored),
        (np.int32, [], lambda stored: stored),
        (np.int8, [], lambda stored: (stored >> 8) - 128),
        (np.float32, [], lambda stored: stored / 257),
        (np.float32, ["--std", "255"], lambda stored: stored / 65535),
        (np.float32, ["--raw-pixels"], lambda stored: stored),
    ],
)
def test_sixteen_bits(read, dtype, words, expect):
    stored = png_values(RGB, 16)
    actual = read(png(stored, RGB, 16), 3, dtype, words)
    np.testing.assert_allclose(actual, expect(stored), rtol=1e-6)


def test_sixteen_bits_that_the_input_cannot_hold(refusal, echo):
    content = png(np.full((2, 2, 1), 40000), GREY, 16)
    assert "cannot hold the value 40000" in refusal(content, model=echo(np.int16, 1))


@pytest.mark.parametrize("options", [{"lossless": True}, {"quality": 60}])
def test_webp(read, options):
    content = encode(noise("RGBA"), "WEBP", exact=True, **options)
    expected = Image.open(io.BytesIO(content))
    assert_equal(read(content, 4), np.asarray(expected))
    assert_equal(read(content, 3), np.asarray(expected)[..., :3])
    np.testing.assert_allclose(read(content, 1)[..., 0], np.float32(expected.convert("L")), atol=1)


@pytest.mark.parametrize("mode", ["1", "L", "P", "RGB"])
def test_bmp(read, mode):
    image = noise().convert(mode)
    assert_equal(read(encode(image, "BMP")), np.asarray(image.convert("RGB")))


def test_bmp_whose_top_row_comes_first(read):
    image = noise()
    content = bytearray(encode(image, "BMP"))
    struct.pack_into("<i", content, 22, -image.height)
    assert_equal(read(content), np.asarray(image)[::-1])


@pytest.mark.parametrize("orientation", range(10))
@pytest.mark.parametrize("file_format", ["JPEG", "PNG", "WEBP"])
def test_orientation(read, file_format, orientation):
    image = noise()
    stored = Image.fromarray(read(encode(image, file_format)))
    tags = exif(orientation, "<>"[orientation % 2])
    stored.info["exif"] = tags
    expected = np.asarray(ImageOps.exif_transpose(stored))
    assert_equal(read(encode(image, file_format, exif=tags)), expected)


def test_orientation_after_a_deep_pngs_pixels(read):
    values = png_values(RGB, 16)
    content = png(values, RGB, 16, after=chunk(b"eXIf", exif(8)[6:]))
    assert_equal(read(content, 3, np.uint16), np.uint16(np.rot90(values)))


def test_orientation_after_xmp_and_as_a_long(read):
    content = encode(noise(), "JPEG")
    tags = b"Exif\0\0II*\0" + struct.pack("<IHHHIII", 8, 1, ExifTags.Base.Orientation, 4, 1, 3, 0)
    markers = b"".join(
        b"\xff\xe1" + struct.pack(">H", len(data) + 2) + data
        for data in (b"http://ns.adobe.com/xap/1.0/\0<x/>", tags)
    )
    assert_equal(read(content[:2] + markers + content[2:]), read(content)[::-1, ::-1])


@pytest.mark.parametrize(
    ("file_format", "options"),
    [
        ("BMP", {}),
        ("JPEG", {}),
        ("JPEG", {"progressive": True}),
        ("PNG", {}),
        ("WEBP", {}),
        ("WEBP", {"lossless": True}),
    ],
)
def test_every_truncation_is_refused(refusal, file_format, options):
    content = encode(noise(), file_format, **options)
    for length in [*range(12, len(content) - 4, len(content) // 10), len(content) - 4]:
        assert "cannot read the image" in refusal(content[:length])


def test_a_jpeg_that_lacks_its_middle_is_refused(refusal):
    content = encode(noise(height=64, width=64), "JPEG")
    assert "damaged" in refusal(content[:-900] + content[-100:])


@pytest.mark.parametrize("name", [b"IHDR", b"PLTE", b"tRNS", b"eXIf", b"IDAT"])
def test_a_changed_bit_in_a_png_is_refused(refusal, name):
    before = chunk(b"PLTE", bytes(range(48))) + chunk(b"tRNS", bytes(16))
    content = bytearray(
        png(png_values(PALETTE, 4), PALETTE, 4, before + chunk(b"eXIf", exif(6)[6:]))
    )
    content[content.index(name) + 15] ^= 1
    assert "damaged" in refusal(content)


def test_a_damaged_comment_in_a_png_does_no_harm(read):
    values = png_values(RGB, 8)
    comment = chunk(b"tEXt", b"Title\0cat").replace(b"cat", b"dog")
    assert_equal(read(png(values, RGB, 8, comment)), np.uint8(values))


def test_a_huge_size_in_a_small_file_is_refused(refusal, echo):
    model = echo(np.uint8, 3)
    content = encode(noise(), "PNG")
    header = chunk(b"IHDR", struct.pack(">II", 900_000, 900_000) + content[24:29])
    assert "tensor_bytes" in refusal(content[:8] + header + content[33:], model=model)
    content = bytearray(encode(noise(), "JPEG", progressive=True))
    struct.pack_into(">HH", content, content.index(b"\xff\xc2") + 5, 65000, 65000)
    assert "tensor_bytes" in refusal(content, model=model)
    for file_format in ("BMP", "WEBP"):
        content = encode(noise(height=100, width=100), file_format)
        assert "tensor_bytes" in refusal(content, "--limit", "tensor_bytes=20000", model=model)


def test_a_jpeg_of_endless_scans_is_refused(refusal):
    content = encode(noise("L", 8, 8), "JPEG", progressive=True)
    start = content.index(b"\xff\xda")
    scan = bytearray(content[start : content.index(b"\xff\xc4", start)])
    scan[9] = 0  # With all of its bits, it may be repeated.
    assert "more than 500 scans" in refusal(content[:start] + scan * 600 + b"\xff\xd9")


def test_other_kinds_are_named(refusal):
    assert "is a GIF image; expected" in refusal(encode(noise(), "GIF"))
    assert "is a TIFF image; expected" in refusal(encode(noise(), "TIFF"))
    assert "is a HEIC image; expected" in refusal(b"\0\0\0\x18ftypheic" + bytes(12))
    assert "animation" in refusal(encode(noise(), "WEBP", save_all=True, append_images=[noise()]))
