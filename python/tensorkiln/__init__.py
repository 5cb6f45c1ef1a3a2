"""Tensorkiln compiles TensorFlow and TFLite models to native code.

>>> model = tensorkiln.load("model.tflite")
>>> results = model.run({"x": array})
"""

from . import _native
from ._model import CompileReport, Model, compile, load
from ._native import ConversionWarning, Error, InternalError
from ._tensors import Quantization, TensorInfo

__all__ = [
    "CompileReport",
    "ConversionWarning",
    "Error",
    "InternalError",
    "Model",
    "Quantization",
    "TensorInfo",
    "compile",
    "load",
    "supported_tensorflow_ops",
    "supported_tflite_ops",
]

__version__ = _native.version()


def supported_tensorflow_ops() -> list[str]:
    """The ops that can be imported from a GraphDef or a SavedModel, sorted."""
    return _native.supported_tensorflow_ops()


def supported_tflite_ops() -> list[str]:
    """The builtin and custom ops that can be imported from a TFLite file, sorted."""
    return _native.supported_tflite_ops()
