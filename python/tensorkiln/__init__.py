"""Tensorkiln compiles TensorFlow and TFLite models to native code.

>>> model = tensorkiln.load("model.tflite")
>>> results = model.run({"x": array})
"""

from . import _native
from ._interpreter import Interpreter, OpResolverType, SignatureRunner
from ._model import Model, load
from ._native import ConversionWarning, Error, InternalError
from ._quantize import QuantizedLayer, QuantizedOutput, QuantizeReport, quantize
from ._tensors import Quantization, TensorInfo
from ._tools import Comparison, CompileReport, VerificationError, compile, convert, verify

__all__ = [
    "Comparison",
    "CompileReport",
    "ConversionWarning",
    "Error",
    "InternalError",
    "Interpreter",
    "Model",
    "OpResolverType",
    "Quantization",
    "QuantizeReport",
    "QuantizedLayer",
    "QuantizedOutput",
    "SignatureRunner",
    "TensorInfo",
    "VerificationError",
    "compile",
    "convert",
    "load",
    "quantize",
    "supported_keras_layers",
    "supported_tensorflow_ops",
    "supported_tflite_ops",
    "verify",
]

__version__ = _native.version()


def supported_tensorflow_ops() -> list[str]:
    """The ops that can be imported from a GraphDef or a SavedModel, sorted."""
    return _native.supported_tensorflow_ops()


def supported_tflite_ops() -> list[str]:
    """The builtin and custom ops that can be imported from a TFLite file, sorted."""
    return _native.supported_tflite_ops()


def supported_keras_layers() -> list[str]:
    """The layers and functions that can be imported from a Keras file, sorted."""
    return _native.supported_keras_layers()
