"""From a recipe to a model file. Its theme says which steps come how often."""

from . import tensorflow_graph, tflite_graph
from . import tensorflow_layers as layers
from . import tensorflow_ops as ops
from .recipe import take_steps

IMAGES = [layers.conv] * 6 + [layers.depthwise, layers.residual] * 3 + [layers.pool, ops.join] * 2
IMAGES += [layers.gate, layers.dense, layers.normalise, layers.resize, layers.transposed_conv]
IMAGES += [ops.pad, ops.crop, ops.transpose, ops.arithmetic, ops.float_unary]

SEQUENCES = [layers.attention] * 4 + [layers.recurrent, layers.iterate, layers.dense] * 2
SEQUENCES += [layers.residual, layers.normalise, layers.gate, ops.arithmetic]
SEQUENCES += [ops.join, ops.transpose, ops.crop, ops.index]

ELEMENTWISE = [ops.arithmetic] * 4 + [ops.float_unary, ops.integer_op, ops.convert, ops.reduce] * 2
ELEMENTWISE += [ops.compare, ops.join, ops.pad, ops.crop, ops.transpose, ops.reshape, ops.index]
ELEMENTWISE += [ops.select_rows]

KINDS = {
    "images": IMAGES,
    "sequences": SEQUENCES,
    "elementwise": ELEMENTWISE,
    "mixed": IMAGES + SEQUENCES + ELEMENTWISE,
}


def build(recipe, folder):
    """Writes the model into the folder, and gives its Case."""
    if recipe.theme == "quantized":
        return tflite_graph.build(recipe, folder)
    graph = tensorflow_graph.Graph(recipe)
    take_steps(recipe, graph, KINDS[recipe.theme])
    return graph.save(folder)
