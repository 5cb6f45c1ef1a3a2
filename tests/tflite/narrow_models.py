"""Weights of 2 and 4 bits, which only LiteRT's schema has in all their forms."""

from dataclasses import dataclass

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter

from checks import random

RANGES = {"INT2": (2, -2), "INT4": (4, -8), "UINT4": (4, 0), "INT8": (8, -128)}


@dataclass
class Narrow:
    """A matrix's integers, and its scales and any zero points as [rows, blocks]."""

    kind: str
    integers: np.ndarray
    scales: np.ndarray
    zero_points: np.ndarray | None
    block: int | None

    @classmethod
    def draw(cls, kind, rows, depth, block=None, *, has_zero_points=False, scale_type="float16"):
        bits, lowest = RANGES[kind]
        integers = random(rows, depth, dtype=np.int32, low=lowest, high=lowest + 2**bits)
        # Rows of extremes would show a sum that saturates.
        integers[:2] = [[lowest], [lowest + 2**bits - 1]]
        shape = (rows, depth // (block or depth))
        scales = random(*shape, low=0.3, high=1) / 2 ** (bits - 1) / np.sqrt(depth)
        points = random(*shape, dtype=np.int32, low=lowest, high=lowest + 2**bits)
        scales = scales.astype(scale_type if block else np.float32)
        return cls(kind, integers, scales, points if has_zero_points else None, block)

    @property
    def real(self):
        points = 0 * self.scales if self.zero_points is None else self.zero_points
        blocks = self.integers.reshape(*self.scales.shape, -1)
        real = (blocks - points[..., None].astype(float)) * self.scales[..., None].astype(float)
        return real.reshape(self.integers.shape)

    def add_to(self, graph):
        bits, _ = RANGES[self.kind]
        fields = self.integers.reshape(-1, 8 // bits) % 2**bits
        tensor = graph.tensor("int8", self.integers.shape)
        tensor.record.type = getattr(schema.TensorType, self.kind)
        stored = (fields << np.arange(0, 8, bits)).sum(1).astype(np.uint8)
        tensor.record.buffer = graph.model.add_buffer(stored.tobytes())
        quantization = tensor.record.quantization = schema.QuantizationParametersT()
        if self.block is None:
            points = 0 * self.scales if self.zero_points is None else self.zero_points
            quantization.scale = self.scales.ravel()
            quantization.zeroPoint = points.ravel().astype(np.int64)
            return tensor
        quantization.detailsType = schema.QuantizationDetails.BlockwiseQuantization
        blocks = quantization.details = schema.BlockwiseQuantizationT()
        blocks.scales = graph.constant(self.scales, self.scales.dtype.name).index
        has_points = self.zero_points is not None
        blocks.zeroPoints = graph.constant(self.zero_points).index if has_points else -1
        blocks.blockSize = self.block
        return tensor


def run_in_litert(model):
    interpreter = Interpreter(str(model.save()))
    interpreter.allocate_tensors()
    for tensor in model.inputs:
        interpreter.set_tensor(tensor.index, tensor.feeds[0])
    interpreter.invoke()
    return {x.name: interpreter.get_tensor(x.index) for x in model.results()}


def write_decoder(model, words=48, width=64, capacity=24, chunk=8):
    """One layer of a language model with a tied embedding, as litert-torch exports them."""
    from flat_model import Subgraph

    matrices = [Narrow.draw("INT4", rows, width, 32) for rows in (words, *[width] * 4)]
    matrices[0].scales *= 16
    places = random(capacity, width)
    for key, count in {"decode": 1, f"prefill_{chunk}": chunk}.items():
        graph = model if key == "decode" else Subgraph(model)
        table, *layers = (matrix.add_to(graph) for matrix in matrices)

        def op(code, shape, *inputs, graph=graph, **options):
            result = graph.op(code, *inputs, out=options.pop("out", "float32"), **options)
            result.record.shape = list(shape)
            return result

        def dense(x, weights):
            shape = (*x.shape[:-1], weights.shape[0])
            return op("FULLY_CONNECTED", shape, x, weights, None, keepNumDims=True)

        inputs = {
            "input_pos": graph.feed(np.arange(count)),
            "kv_cache_k_0": graph.input(1, 1, capacity, width),
            "kv_cache_v_0": graph.input(1, 1, width, capacity),
            "mask": graph.input(1, 1, count, capacity),
            "tokens": graph.feed(np.ones((1, count))),
        }
        positions, keys, values, mask, tokens = inputs.values()
        ids = op("RESHAPE", [count], tokens, [count], out="int32")
        x = op("EMBEDDING_LOOKUP", [count, width], ids, table)
        placed = op("GATHER", x.shape, graph.constant(places, "float32"), positions)
        rows, columns = (1, 1, count, width), (1, 1, width, count)
        x = op("RESHAPE", rows, op("ADD", x.shape, x, placed), list(rows))
        first = op("SLICE", [1], positions, [0], [1], out="int32")
        row = op("CONCATENATION", [4], [0, 0], first, [0], out="int32")
        column = op("CONCATENATION", [4], [0, 0, 0], first, out="int32")
        keys = op("DYNAMIC_UPDATE_SLICE", keys.shape, keys, dense(x, layers[0]), row)
        turned = op("TRANSPOSE", columns, dense(x, layers[1]), [0, 1, 3, 2])
        values = op("DYNAMIC_UPDATE_SLICE", values.shape, values, turned, column)
        outputs = {"kv_cache_k_0": keys, "kv_cache_v_0": values}
        if key == "decode":
            scores = op("BATCH_MATMUL", mask.shape, dense(x, layers[2]), keys, adjY=True)
            shares = op("SOFTMAX", mask.shape, op("ADD", mask.shape, scores, mask), beta=1.0)
            heard = op("BATCH_MATMUL", rows, shares, values, adjY=True)
            outputs["logits"] = dense(dense(heard, layers[3]), table)
        graph.outputs = list(outputs.values())
        model.add_signature(key, graph, inputs, outputs)
    return model.save()
