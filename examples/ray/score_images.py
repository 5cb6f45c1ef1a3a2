"""Classifies every image in a folder with Ray Data, and writes the results as CSV files.

The model takes one image, as [1, height, width, channels], and gives a score for each class.
"""

import argparse
import io
import os
from typing import Any

import numpy as np
import ray
from numpy.typing import NDArray
from PIL import Image, ImageOps

import tensorkiln

Batch = dict[str, NDArray[Any]]
EXTENSIONS = ["bmp", "gif", "jpeg", "jpg", "png", "tif", "tiff", "webp"]


def decode(file: dict[str, Any], height: int, width: int, mode: str) -> dict[str, Any]:
    """Ray's own `read_images` would leave a phone's photo lying on its side."""
    image = ImageOps.exif_transpose(Image.open(io.BytesIO(file["bytes"])))
    if image.mode == "I;16":  # Converting would clip it at 255.
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    resized = image.convert(mode).resize((width, height), Image.Resampling.BILINEAR)
    return {"path": file["path"], "image": np.asarray(resized)}


class Classifier:
    """Each worker has one, with its own copy of the model."""

    def __init__(self, model: tensorkiln.Model, mean: float, deviation: float) -> None:
        self.model = model
        self.mean = mean
        self.deviation = deviation

    def __call__(self, batch: Batch) -> Batch:
        scores = np.stack([self.score(image) for image in batch["image"]])
        return {"path": batch["path"], "label": scores.argmax(1), "score": scores.max(1)}

    def score(self, image: NDArray[np.uint8]) -> NDArray[Any]:
        pixels = np.atleast_3d(image)[np.newaxis]
        if self.model.inputs[0].dtype != "uint8":
            pixels = ((pixels - np.float32(self.mean)) / self.deviation).astype(np.float32)
        return np.ravel(self.model(pixels))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("images", help="the folder to read")
    parser.add_argument("results", help="the folder to write")
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--mean", type=float, default=0, help="subtracted from each pixel")
    parser.add_argument("--deviation", type=float, default=255, help="divides each pixel")
    parser.add_argument("--target", default="host", help="a CPU that every worker has")
    arguments = parser.parse_args()

    model = tensorkiln.load(arguments.model, target=arguments.target)
    (image,) = model.inputs
    _, height, width, channels = image.shape or (None,) * 4
    if height is None or width is None or channels not in (1, 3):
        parser.error(f"the model must take an image of a fixed size, not {image.shape}")
    # This run compiles the model. Ray pickles it for the workers, with the compiled code.
    model(np.zeros((1, height, width, channels), image.dtype))

    # Ray reports on its use to its makers unless it is told not to.
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    ray.init(ignore_reinit_error=True)
    files = ray.data.read_binary_files(
        arguments.images, include_paths=True, file_extensions=EXTENSIONS
    )
    images = files.map(decode, fn_args=(height, width, "L" if channels == 1 else "RGB"))
    results = images.map_batches(
        Classifier,
        fn_constructor_args=(model, arguments.mean, arguments.deviation),
        compute=ray.data.ActorPoolStrategy(size=arguments.workers),
        batch_size=32,
    )
    results.write_csv(arguments.results)


if __name__ == "__main__":
    main()
