"""Seeded random graphs, aimed at what the optimiser does, and their comparison on every backend.

A seed gives a `Recipe`, which `build` turns into a model file with the results of TensorFlow or
TFLite. `check` runs that in several variants, and `shrink` reduces one that fails.
"""
