"""Runs a traced function on the native backend."""

import platform

import tensorkiln

# The tests need a processor with AVX2 if they run on x86-64.
TARGETS = ["host", "x86-64-v2", "x86-64-v3"] if platform.machine() == "x86_64" else ["host"]
# Plans as for a processor with AVX-512 and AMX, and runs anywhere.
MODEL = "model:sapphirerapids"


def run(path, traced, arrays, **options):
    model = tensorkiln.load(path, outputs=traced.outputs, **options)
    return list(model.run(dict(zip(traced.inputs, arrays, strict=True))).values())
