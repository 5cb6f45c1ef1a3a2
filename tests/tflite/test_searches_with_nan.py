"""In TFLite 2.19 a leading NaN wins ARG_MAX and ARG_MIN. Only `exact` repeats that."""

import numpy as np
import pytest

import tensorkiln
from checks import BACKENDS
from flat_model import schema

ROWS = [[np.nan, 1, 2], [1, np.nan, 2], [2, 1, np.nan], [np.nan] * 3]


@pytest.mark.parametrize(
    ("op", "positions"), [("ARG_MAX", [2, 2, 0, 0]), ("ARG_MIN", [1, 0, 1, 0])]
)
def test_nan_wins_only_where_exact(model, op, positions):
    model.op(op, model.feed(ROWS, "float32"), 1, out="int32", outputType=schema.TensorType.INT32)
    model.check()
    for backend in BACKENDS:
        (result,) = tensorkiln.load(model.path, backend=backend).run(model.feeds()).values()
        assert result.tolist() == positions
