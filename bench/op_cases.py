"""The ops that ops.py times. In a shape, a negative extent is the one that grows tenfold."""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
import tensorflow as tf
from numpy.typing import NDArray

Maker: TypeAlias = Callable[[np.random.Generator, int], NDArray[Any]]


class Case:
    def __init__(self, function: Callable[..., Any], *makers: Maker) -> None:
        self.function = function
        self.makers = makers

    def make_inputs(self, scale: int) -> list[NDArray[Any]]:
        generator = np.random.default_rng(0)
        return [make(generator, scale) for make in self.makers]


def grown(extent: int, scale: int) -> int:
    return -extent * scale if extent < 0 else extent


def reals(*shape: int, dtype: str = "float32") -> Maker:
    return lambda draw, scale: draw.uniform(0.01, 1, [grown(n, scale) for n in shape]).astype(dtype)


def integers(limit: int, *shape: int, dtype: str = "int32") -> Maker:
    def make(draw: np.random.Generator, scale: int) -> NDArray[Any]:
        return draw.integers(0, grown(limit, scale), [grown(n, scale) for n in shape]).astype(dtype)

    return make


def ascending(make: Maker) -> Maker:
    return lambda draw, scale: np.sort(make(draw, scale))


def boxes(*shape: int) -> Maker:
    def make(draw: np.random.Generator, scale: int) -> NDArray[Any]:
        corners, sizes = (reals(*shape, 2)(draw, scale) for _ in range(2))
        return np.concatenate([corners, corners + 0.2 * sizes], -1)

    return make


def definite(count: int, size: int) -> Maker:
    def make(draw: np.random.Generator, scale: int) -> NDArray[Any]:
        x = reals(count, size, size)(draw, scale)
        return np.float32(x @ x.swapaxes(1, 2) + size * np.eye(size))  # type: ignore[return-value]

    return make


def resized(method: str, size: int, antialias: bool = False) -> Case:
    return Case(
        lambda x: tf.image.resize(x, [size, size], method, antialias=antialias),
        reals(-1, 240, 320, 3),
    )


def seeded(draw: Callable[..., Any]) -> Case:
    return Case(lambda x, seed: x + draw(x.shape, seed), VECTOR, integers(100, 2))


def append_rows(rows: Any) -> Any:
    empty = tf.TensorArray(tf.float32, 0, dynamic_size=True, element_shape=rows.shape[1:])

    def append(step: Any, kept: Any) -> Any:
        grown = tf.cond(
            rows[step, 0] > 0.5, lambda: kept.write(kept.size(), rows[step]), lambda: kept
        )
        return step + 1, grown

    return tf.while_loop(lambda step, _: step < rows.shape[0], append, [0, empty])[1].stack()


VECTOR = reals(-100_000)
DOUBLES = reals(-100_000, dtype="float64")
MATRIX = reals(-256, 512)
IMAGES = reals(-1, 56, 56, 64)
PHOTOS = reals(-1, 224, 224, 3)
SEGMENTS = (reals(-4096, 32), ascending(integers(-512, -4096)))
DETECTIONS = (boxes(-2000), reals(-2000))
raw = tf.raw_ops

CASES = {
    # Elementwise.
    "Add": Case(tf.add, MATRIX, reals(512)),
    "Pow": Case(tf.pow, VECTOR, VECTOR),
    "FloorMod": Case(tf.math.floormod, VECTOR, VECTOR),
    "FloorDiv, int32": Case(lambda x, y: x // (y + 1), *[integers(1000, -100_000)] * 2),
    "Exp": Case(tf.exp, VECTOR),
    "Log": Case(tf.math.log, VECTOR),
    "Log1p": Case(tf.math.log1p, VECTOR),
    "Tanh": Case(tf.tanh, VECTOR),
    "Softplus": Case(tf.nn.softplus, VECTOR),
    "Erf": Case(tf.math.erf, VECTOR),
    "Sin": Case(tf.sin, VECTOR),
    "Tan": Case(tf.tan, VECTOR),
    "Asin": Case(tf.asin, VECTOR),
    "Sinh": Case(tf.sinh, VECTOR),
    "Asinh": Case(tf.asinh, VECTOR),
    "Atanh": Case(tf.atanh, VECTOR),
    "Exp, float64": Case(tf.exp, DOUBLES),
    "Log, float64": Case(tf.math.log, DOUBLES),
    "Tanh, float64": Case(tf.tanh, DOUBLES),
    "Sigmoid, float64": Case(tf.sigmoid, DOUBLES),
    "Atan": Case(tf.atan, VECTOR),
    "Atan2": Case(tf.atan2, VECTOR, VECTOR),
    "Lgamma": Case(tf.math.lgamma, VECTOR),
    "Cast, float16": Case(lambda x: tf.cast(x, tf.float16), VECTOR),
    "Bucketize": Case(
        lambda x: raw.Bucketize(input=x, boundaries=[i / 64 for i in range(64)]), VECTOR
    ),
    # Reductions.
    "Sum, rows": Case(lambda x: tf.reduce_sum(x, 1), MATRIX),
    "Sum, columns": Case(lambda x: tf.reduce_sum(x, 0), MATRIX),
    "Max": Case(tf.reduce_max, MATRIX),
    "Mean, channels": Case(lambda x: tf.reduce_mean(x, -1), PHOTOS),
    "ArgMax, rows": Case(lambda x: tf.argmax(x, 1), MATRIX),
    "ArgMax, columns": Case(lambda x: tf.argmax(x, 0), MATRIX),
    "Cumsum": Case(lambda x: tf.cumsum(x, 1), MATRIX),
    "CumulativeLogsumexp": Case(lambda x: tf.math.cumulative_logsumexp(x, 1), reals(32, -512)),
    "Softmax": Case(tf.nn.softmax, MATRIX),
    "LRN": Case(tf.nn.lrn, IMAGES),
    # Movement.
    "Transpose": Case(tf.transpose, MATRIX),
    "Transpose, channels": Case(lambda x: tf.transpose(x, [0, 3, 1, 2]), PHOTOS),
    "ConcatV2": Case(lambda x, y: tf.concat([x, y], -1), PHOTOS, PHOTOS),
    "ReverseV2": Case(lambda x: tf.reverse(x, [1]), MATRIX),
    "ReverseSequence": Case(
        lambda x, n: tf.reverse_sequence(x, n, 1), reals(-16, 128, 64), integers(128, -16)
    ),
    "Roll": Case(lambda x: tf.roll(x, 3, 1), MATRIX),
    "Tile": Case(lambda x: tf.tile(x, [2, 2]), reals(-256, 128)),
    "MirrorPad": Case(lambda x: tf.pad(x, [[0, 0], [4, 4], [4, 4], [0, 0]], "REFLECT"), PHOTOS),
    "DepthToSpace": Case(lambda x: tf.nn.depth_to_space(x, 4), IMAGES),
    "OneHot": Case(lambda x: tf.one_hot(x, 1000), integers(1000, -256)),
    "MatrixBandPart": Case(lambda x: tf.linalg.band_part(x, -1, 0), reals(-8, 128, 128)),
    # Indexing.
    "GatherV2, rows": Case(tf.gather, reals(10_000, 64), integers(10_000, -2048)),
    "GatherV2, elements": Case(tf.gather, VECTOR, integers(-100_000, -100_000)),
    "GatherNd": Case(tf.gather_nd, reals(512, 512), integers(512, -50_000, 2)),
    "TensorScatterAdd": Case(
        tf.tensor_scatter_nd_add, reals(-1024, 64), integers(-1024, -2048, 1), reals(-2048, 64)
    ),
    "Where": Case(lambda x: tf.where(x > 0.5), MATRIX),
    "BooleanMask": Case(lambda x: tf.boolean_mask(x, x > 0.5), VECTOR),
    "DynamicPartition": Case(
        lambda x, i: tf.dynamic_partition(x, i, 8), reals(-4096, 32), integers(8, -4096)
    ),
    "DynamicStitch": Case(
        lambda x, y: tf.dynamic_stitch([tf.argsort(y)], [x]), reals(-4096, 32), reals(-4096)
    ),
    "SegmentSum": Case(tf.math.segment_sum, *SEGMENTS),
    "SegmentMean": Case(tf.math.segment_mean, *SEGMENTS),
    "SparseSegmentSum": Case(
        tf.sparse.segment_sum, reals(10_000, 32), integers(10_000, -4096), SEGMENTS[1]
    ),
    "UnsortedSegmentSum": Case(
        lambda x, i: tf.math.unsorted_segment_sum(x, i, 512), reals(-4096, 32), integers(512, -4096)
    ),
    "Bincount": Case(tf.math.bincount, integers(-1000, -100_000)),
    "HistogramFixedWidth": Case(lambda x: tf.histogram_fixed_width(x, [0.0, 1.0], 64), VECTOR),
    "Repeat": Case(tf.repeat, reals(-10_000), integers(8, -10_000)),
    "RaggedRange": Case(lambda n: tf.ragged.range(n).values, integers(20, -5000)),
    "RaggedTensorToTensor": Case(
        lambda x, i: tf.RaggedTensor.from_value_rowids(x, i, validate=False).to_tensor(), *SEGMENTS
    ),
    "TensorArray": Case(append_rows, reals(-200, 256)),
    # Sorting and searching.
    "TopKV2": Case(lambda x: tf.math.top_k(x, 10), reals(8, -10_000)),
    "Sort": Case(tf.sort, reals(-20_000)),
    "Sort, rows": Case(tf.argsort, reals(-500, 32)),
    "NthElement": Case(lambda x: raw.NthElement(input=x, n=x.shape[0] // 2), VECTOR),
    "InTopK": Case(lambda i, x: tf.math.in_top_k(i, x, 5), integers(512, -256), MATRIX),
    "LowerBound": Case(tf.searchsorted, ascending(reals(-10_000)), reals(-10_000)),
    "Unique": Case(tf.unique, integers(-10_000, -20_000, dtype="int64")),
    "Unique, few values": Case(tf.unique, integers(100, -20_000)),
    "UniqueWithCounts": Case(tf.unique_with_counts, reals(-20_000)),
    "ListDiff": Case(lambda x, y: raw.ListDiff(x=x, y=y), *[integers(-20_000, -10_000)] * 2),
    "NonMaxSuppression": Case(lambda b, s: tf.image.non_max_suppression(b, s, 100), *DETECTIONS),
    "NonMaxSuppression, all": Case(
        lambda b, s: tf.image.non_max_suppression(b, s, s.shape[0], 0.3), boxes(-500), reals(-500)
    ),
    "NonMaxSuppression, threshold": Case(
        lambda b, s: tf.image.non_max_suppression(b, s, 100, 0.5, 0.9), *DETECTIONS
    ),
    "NonMaxSuppression, soft": Case(
        lambda b, s: tf.image.non_max_suppression_with_scores(b, s, 100, 0.5, 0.05, 0.5),
        *DETECTIONS,
    ),
    "CombinedNonMaxSuppression": Case(
        lambda b, s: tf.image.combined_non_max_suppression(b, s, 20, 100, 0.5, 0.3),
        boxes(1, -2000, 1),
        reals(1, -2000, 20),
    ),
    # Layers and matrices.
    "MatMul": Case(tf.matmul, reals(-64, 512), reals(512, 512)),
    "MatMul, one row": Case(lambda x, y: tf.matmul(x, y, transpose_b=True), reals(1, 512), MATRIX),
    "MatMul, one column": Case(tf.matmul, MATRIX, reals(512, 1)),
    "BatchMatMul, small": Case(tf.matmul, *[reals(-10_000, 4, 4)] * 2),
    "Conv2D": Case(lambda x, w: tf.nn.conv2d(x, w, 1, "SAME"), IMAGES, reals(3, 3, 64, 32)),
    "Conv2DBackpropInput": Case(
        lambda x, w: tf.nn.conv2d_transpose(x, w, [x.shape[0], 112, 112, 16], 2),
        IMAGES,
        reals(3, 3, 16, 64),
    ),
    "DepthwiseConv2dNative": Case(
        lambda x, w: tf.nn.depthwise_conv2d(x, w, [1] * 4, "SAME"), IMAGES, reals(3, 3, 64, 1)
    ),
    "MaxPool": Case(lambda x: tf.nn.max_pool2d(x, 3, 2, "SAME"), IMAGES),
    "AvgPool": Case(lambda x: tf.nn.avg_pool2d(x, 7, 1, "SAME"), IMAGES),
    "MaxPoolWithArgmax": Case(lambda x: tf.nn.max_pool_with_argmax(x, 2, 2, "SAME"), IMAGES),
    "MatrixInverse": Case(tf.linalg.inv, definite(-16, 32)),
    "MatrixSolve": Case(tf.linalg.solve, definite(-1, 128), reals(-1, 128, 4)),
    # Images, sound and random numbers.
    "ResizeBilinear": resized("bilinear", 224),
    "ResizeNearestNeighbor": resized("nearest", 224),
    "ResizeBicubic": resized("bicubic", 224),
    "ResizeArea": resized("area", 96),
    "CropAndResize": Case(
        lambda x, b, i: tf.image.crop_and_resize(x, b, i, [14, 14]),
        reals(1, 56, 56, 64),
        boxes(-20),
        integers(1, -20),
    ),
    "ExtractImagePatches": Case(
        lambda x: tf.image.extract_patches(x, [1, 16, 16, 1], [1, 16, 16, 1], [1] * 4, "VALID"),
        PHOTOS,
    ),
    "RGBToHSV": Case(tf.image.rgb_to_hsv, PHOTOS),
    "RFFT": Case(tf.signal.rfft, reals(-100, 512)),
    "RFFT, 400 points": Case(tf.signal.rfft, reals(-100, 400)),
    "RFFT, long": Case(tf.signal.rfft, reals(-16_000)),
    "FFT": Case(lambda x, y: tf.signal.fft(tf.complex(x, y)), *[reals(-100, 256)] * 2),
    "IRFFT": Case(lambda x, y: tf.signal.irfft(tf.complex(x, y)), *[reals(-100, 257)] * 2),
    "StatelessRandomUniform": seeded(tf.random.stateless_uniform),
    "StatelessRandomNormal": seeded(tf.random.stateless_normal),
}
