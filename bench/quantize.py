"""Compares `kiln quantize` with TensorFlow's converter on published float models, in LiteRT.

Samples are random crops of the photographs that come with scikit-image and with the cases.
"""

import argparse
import importlib.util
import math
import os
import statistics
import tempfile
from pathlib import Path
from typing import Any, NamedTuple

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")

import numpy as np
from ai_edge_litert.interpreter import Interpreter, OpResolverType
from numpy.typing import NDArray
from PIL import Image, ImageOps

import tensorkiln
from timing import print_row, print_titles

Pictures = NDArray[np.float32]


class Published(NamedTuple):
    """A model among the cases, with the shape of its input and the range of its pixels."""

    path: str
    shape: tuple[int, int, int]
    black: float
    white: float


MODELS = [
    Published("real_tflite/deeplab_v3_float/model.tflite", (257, 257, 3), -1, 1),
    Published("real_tflite/mlperf_resnet_float/model.tflite", (32, 32, 3), 0, 255),
    Published("real_tflite/mlperf_vww_float/model.tflite", (96, 96, 3), 0, 1),
    Published("real_tflite/mobilenet_v1_025_float/model.tflite", (224, 224, 3), -1, 1),
    Published("real_tflite/mp_face_detect_short/model.tflite", (128, 128, 3), -1, 1),
    Published("real_tflite/mp_face_landmark/model.tflite", (192, 192, 3), 0, 1),
    Published("real_tflite/mp_hand_landmark_lite/model.tflite", (224, 224, 3), 0, 1),
    Published("real_tflite/mp_palm_detect_lite/model.tflite", (192, 192, 3), 0, 1),
    Published("real_tf/espcn_x2/model.pb", (64, 64, 1), 0, 1),
    Published("real_tf/face_mask_ssd/model.pb", (260, 260, 3), 0, 1),
    Published("real_tf/fsrcnn_x3/model.pb", (64, 64, 1), 0, 1),
    Published("real_tf/mlnet_cifar_saved_model/saved_model", (32, 32, 3), 0, 1),
    Published("real_tf/openpose_mobilenet_v2_small/model.pb", (128, 160, 3), 0, 255),
    Published("real_tf/pose_hourglass/model.pb", (192, 192, 3), 0, 255),
]


def load_photographs(shared: Path) -> list[Image.Image]:
    package = importlib.util.find_spec("skimage")
    if package is None or package.origin is None:
        raise SystemExit("scikit-image is not installed")
    folder = Path(package.origin).parent / "data"
    names = "astronaut.png camera.png chelsea.png coffee.png motorcycle_left.png rocket.jpg"
    paths = [folder / name for name in names.split()]
    paths += [shared / "samples" / name for name in ("cat.bmp", "grace_hopper.bmp", "parrot.jpg")]
    return [Image.open(path).convert("RGB") for path in paths]


def crops(photographs: list[Image.Image], model: Published, count: int, seed: int) -> Pictures:
    generator = np.random.default_rng(seed)
    height, width, channels = model.shape
    pictures = []
    for _ in range(count):
        photograph = photographs[generator.integers(len(photographs))]
        side = min(photograph.size) * generator.uniform(0.4, 1)
        left, top = (generator.uniform(0, length - side) for length in photograph.size)
        picture = photograph.resize((width, height), box=(left, top, left + side, top + side))
        picture = ImageOps.mirror(picture) if generator.integers(2) else picture
        pictures.append(np.asarray(picture.convert("L") if channels == 1 else picture))
    pixels = np.reshape(pictures, (count, 1, *model.shape)) / 255
    return np.asarray(model.black + pixels * (model.white - model.black), np.float32)


def write_float(model: Published, cases: Path, path: Path) -> None:
    """Both quantisers start from this file."""
    source = cases / model.path
    [name] = [each.name for each in tensorkiln.load(source).inputs]
    tensorkiln.convert(source, path, shapes={name: (1, *model.shape)})


def quantize_by_tensorflow(content: bytes, pictures: Pictures) -> Any:
    """The two steps that TFLiteConverter takes once it has a float file."""
    from tensorflow.lite.python.convert import mlir_quantize
    from tensorflow.lite.python.optimize.calibrator import Calibrator

    return mlir_quantize(Calibrator(content).calibrate(lambda: ([each] for each in pictures)))


def answers(
    content: bytes, pictures: Pictures, resolver: Any = OpResolverType.AUTO
) -> dict[str, Pictures]:
    interpreter = Interpreter(model_content=content, experimental_op_resolver_type=resolver)
    interpreter.allocate_tensors()
    [source] = interpreter.get_input_details()
    runs = []
    for picture in pictures:
        interpreter.set_tensor(source["index"], picture)
        interpreter.invoke()
        runs.append(
            [interpreter.get_tensor(each["index"]) for each in interpreter.get_output_details()]
        )
    return {str(place): np.stack(column) for place, column in enumerate(zip(*runs, strict=True))}


def error_of(found: dict[str, Pictures], right: dict[str, Pictures]) -> float:
    """The worst output's root-mean-square error, as a share of its peak."""
    return max(
        math.sqrt(np.mean(np.square(found[name] - values, dtype=np.float64)))
        / float(np.abs(values).max())
        for name, values in right.items()
    )


def compare(model: Published, shared: Path, folder: Path, counts: tuple[int, int]) -> float:
    """Prints a row, and returns our error over TensorFlow's."""
    photographs = load_photographs(shared)
    samples, fresh = (crops(photographs, model, count, seed) for seed, count in enumerate(counts))
    plain, ours = folder / "float.tflite", folder / "ours.tflite"
    write_float(model, shared / "cases", plain)
    right = answers(plain.read_bytes(), fresh)
    content = quantize_by_tensorflow(plain.read_bytes(), samples)
    try:
        theirs = error_of(answers(content, fresh), right)
    except RuntimeError:  # XNNPACK refuses some of the scales that TensorFlow chooses.
        theirs = error_of(
            answers(content, fresh, OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES), right
        )
    tensorkiln.quantize(plain, ours, samples)
    full = error_of(answers(ours.read_bytes(), fresh), right)
    report = tensorkiln.quantize(plain, ours, samples, max_error=0.02)
    bounded = error_of(answers(ours.read_bytes(), fresh), right)
    wide = sum(layer.kept_wide for layer in report.layers)
    print_row(
        [
            Path(model.path).parent.name,
            f"{theirs:.2%}",
            f"{full:.2%}",
            f"{full / theirs:.2f}",
            f"{bounded:.2%}",
            f"{wide} of {len(report.layers)}",
            f"{report.bytes_after / report.bytes_before:.2f}",
        ]
    )
    return full / theirs


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shared", type=Path, help="the folder that holds cases and samples")
    parser.add_argument("--only", default="", help="take the models whose path has this text")
    parser.add_argument("--samples", type=int, default=128, help="that the quantisers are given")
    parser.add_argument("--fresh", type=int, default=128, help="that the files are judged on")
    arguments = parser.parse_args()
    print_titles(
        ["Model", "TensorFlow's error", "Ours", "Ratio", "With a bound of 2%", "Kept wide", "Size"]
    )
    with tempfile.TemporaryDirectory() as folder:
        ratios = [
            compare(model, arguments.shared, Path(folder), (arguments.samples, arguments.fresh))
            for model in MODELS
            if arguments.only in model.path
        ]
    print(f"\nGeometric mean of the ratios: {statistics.geometric_mean(ratios):.2f}")


if __name__ == "__main__":
    main()
