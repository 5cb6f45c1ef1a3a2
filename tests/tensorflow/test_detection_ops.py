import numpy as np
import pytest
import tensorflow as tf

import tensorkiln
from differential import assert_matches_tensorflow, random, trace

ops = tf.raw_ops


def hard_suppressions(boxes, scores, limit):
    common = {"boxes": boxes, "scores": scores, "max_output_size": limit, "iou_threshold": 0.3}
    return [
        ops.NonMaxSuppression(**common),
        ops.NonMaxSuppressionV2(**common),
        ops.NonMaxSuppressionV3(**common, score_threshold=0.2),
        ops.NonMaxSuppressionV4(**common, score_threshold=0.5, pad_to_max_output_size=True),
    ]


@pytest.mark.parametrize(("count", "limit"), [(40, 5), (40, 100), (3, 0)])
def test_hard_suppression(count, limit):
    assert_matches_tensorflow(
        hard_suppressions,
        random(count, 4),
        random(count),
        np.int32(limit),
        shapes=[(None, 4), (None,), ()],
    )


@pytest.mark.parametrize("crowd", [0, 300, 2000])
@pytest.mark.parametrize("is_open", [False, True])
def test_suppression_looks_past_a_crowd_of_the_best_boxes(crowd, is_open):
    def suppress(boxes, scores):
        soft = tf.image.non_max_suppression_with_scores(boxes, scores, 16, 0.5, 0.1, 0.3)
        combined = tf.image.combined_non_max_suppression(
            boxes[None, :, None], tf.stack([scores, 0.9999 - scores], 1)[None], 16, 30, 0.3, 0.4
        )
        return hard_suppressions(boxes, scores, 16), soft, combined

    corners, scores = random(3000, 2, low=0), np.float32(np.argsort(random(3000)) / 3000)
    corners[np.argsort(-scores)[:crowd]] *= 0.01
    boxes = np.concatenate([corners, corners + 0.1], 1)
    shapes = [(None, 4), (None,)] if is_open else None
    assert_matches_tensorflow(suppress, boxes, scores, shapes=shapes)
    assert_matches_tensorflow(suppress, boxes[:5], scores[:5], shapes=shapes)


def test_suppression_of_no_boxes():
    assert_matches_tensorflow(hard_suppressions, random(0, 4), random(0), np.int32(3))


def test_suppression_of_ties_and_empty_boxes():
    boxes = random(30, 4, dtype=np.int32, low=0, high=4).astype(np.float32)
    scores = random(30, dtype=np.int32, low=0, high=3).astype(np.float32)
    assert_matches_tensorflow(hard_suppressions, boxes, scores, np.int32(30))


@pytest.mark.parametrize("sigma", [0.0, 0.4])
def test_soft_suppression(sigma):
    def suppress(boxes, scores, sigma):
        return ops.NonMaxSuppressionV5(
            boxes=boxes,
            scores=scores,
            max_output_size=20,
            iou_threshold=0.3,
            score_threshold=0.25,
            soft_nms_sigma=sigma,
        )

    assert_matches_tensorflow(suppress, random(30, 4), random(30, low=0), np.float32(sigma))


def test_suppression_by_overlaps_that_are_not_symmetric():
    assert_matches_tensorflow(
        lambda overlaps, scores: tf.image.non_max_suppression_overlaps(overlaps, scores, 8, 0.7),
        random(20, 20, low=0),
        random(20),
    )


@pytest.mark.parametrize(
    ("box_lists", "total", "flag"), [(1, 7, False), (3, 100, True), (1, 100, False)]
)
def test_combined_suppression(box_lists, total, flag):
    def suppress(boxes, scores):
        return tf.image.combined_non_max_suppression(
            boxes, scores, 6, total, 0.3, 0.1, pad_per_class=flag, clip_boxes=not flag
        )

    assert_matches_tensorflow(
        suppress,
        random(2, 15, box_lists, 4, low=-0.2, high=1.2),
        random(2, 15, 3),
        shapes=[(None, 15, box_lists, 4), (None, 15, 3)],
    )


@pytest.mark.parametrize("dtype", [np.float32, np.uint8])
def test_crop_and_resize(dtype):
    def crops(images, boxes, sources):
        return [
            tf.image.crop_and_resize(images, boxes, sources, size, method, extrapolation_value=-3)
            for size, method in [((4, 5), "bilinear"), ((1, 3), "bilinear"), ((3, 1), "nearest")]
        ]

    assert_matches_tensorflow(
        crops,
        random(2, 7, 9, 3, dtype=dtype),
        random(6, 4, low=-0.2, high=1.2),
        random(6, dtype=np.int32, low=0, high=2),
        shapes=[(2, None, None, 3), (None, 4), (None,)],
    )


def test_crop_from_a_missing_image_fails(tmp_path, backend):
    def crop(images, sources):
        return tf.image.crop_and_resize(images, [[0.0, 0.0, 1.0, 1.0]], sources, (2, 2))

    arrays = random(2, 3, 3, 1), np.int32([2])
    path = trace(crop, *arrays).save(tmp_path / "model.pb")
    with pytest.raises(tensorkiln.Error, match="out of range"):
        tensorkiln.load(path, backend=backend)(*arrays)
