"""Writes GraphDefs in the text format, without TensorFlow."""


def node(name, op, *inputs, **attributes):
    fields = [f'name: "{name}" op: "{op}"', *(f'input: "{tensor}"' for tensor in inputs)]
    fields += [f'attr {{ key: "{key}" value {{ {text} }} }}' for key, text in attributes.items()]
    return f"node {{ {' '.join(fields)} }}\n"


def splat(name, value, *shape, dtype="FLOAT"):
    """A constant that stores one value for all of its elements."""
    extents = " ".join(f"dim {{ size: {size} }}" for size in shape)
    field = "float_val" if dtype == "FLOAT" else "int_val"
    tensor = f"dtype: DT_{dtype} tensor_shape {{ {extents} }} {field}: {value}"
    return node(name, "Const", value=f"tensor {{ {tensor} }}")


def function(name, body, result="n:r:0"):
    """A function of `a` whose one result, `r`, is a tensor of the nodes in `body`."""
    signature = f'name: "{name}" input_arg {{ name: "a" }} output_arg {{ name: "r" }}'
    parts = f"signature {{ {signature} }} {body.replace('node {', 'node_def {')}"
    return f'function {{ {parts} ret {{ key: "r" value: "{result}" }} }}\n'


def library(*functions):
    return f"library {{ {''.join(functions)} }}\n"


INPUT = node("x", "Placeholder", dtype="type: DT_FLOAT")
NEGATE = INPUT + node("y", "Neg", "x")
