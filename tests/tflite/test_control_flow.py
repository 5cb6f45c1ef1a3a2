import numpy as np
import pytest

import tensorkiln
from flat_model import Subgraph


def handle(graph, name):
    return graph.op("VAR_HANDLE", out="resource", sharedName=name, container="")


def counts_to(model, limit, *others):
    """A loop's condition over a counter and other values, given as (shape, kind)."""
    condition = Subgraph(model)
    counter = condition.input(kind="int32")
    for shape, kind in others:
        condition.inputs.append(condition.tensor(kind, shape))
    condition.op("LESS", counter, limit, out="bool")
    return condition.index


@pytest.mark.parametrize("kind", ["float32", "qint8"])
def test_if(stateful, kind):
    x = stateful.input(3, 4, kind=kind)
    branches = []
    for op in ["ADD", "MUL"]:
        branch = Subgraph(stateful)
        value = branch.input(3, 4, kind=x.kind)
        branch.op(op, value, value).record.shape = [3, 4]
        branches.append(branch.index)
    condition = stateful.input(1, kind="bool")
    condition.feeds = [np.array([value]) for value in [True, False, True]]
    options = {"thenSubgraphIndex": branches[0], "elseSubgraphIndex": branches[1]}
    stateful.op("IF", condition, x, out=x.kind, **options)
    stateful.check()


@pytest.mark.parametrize("start", [0, 4])
def test_while_with_a_growing_value_and_unchanged_weights(model, start):
    body = Subgraph(model)
    counter, rows, weights = body.input(kind="int32"), body.input(1, 3), body.input(3, 3)
    more = body.op("FULLY_CONNECTED", rows, weights, None)
    body.outputs = [body.op("ADD", counter, 1), body.op("CONCATENATION", rows, more), weights]
    condition = counts_to(model, 4, ((1, 3), "float32"), ((3, 3), "float32"))
    operands = [model.feed(start), model.input(1, 3), model.weights(3, 3)]
    out = ["int32", "float32", "float32"]
    options = {"condSubgraphIndex": condition, "bodySubgraphIndex": body.index}
    model.outputs = model.op("WHILE", *operands, out=out, **options)[:2]
    model.check()


def test_composite_runs_its_decomposition(model):
    inner = Subgraph(model)
    inner.op("TANH", inner.op("MUL", inner.input(2, 5), inner.input(5))).record.shape = [2, 5]
    options = {"name": "test.product", "decompositionSubgraphIndex": inner.index}
    operands = [model.input(2, 5), model.input(5)]
    model.op("STABLEHLO_COMPOSITE", *operands, compositeAttributes=[0], **options)
    model.check()


def initialize(model, **values):
    once = Subgraph(model)
    for name, make in values.items():
        once.op("ASSIGN_VARIABLE", handle(once, name), make(once), out=[])
    model.op("CALL_ONCE", out=[], initSubgraphIndex=once.index)


def read(graph, variable, kind, *shape):
    value = graph.op("READ_VARIABLE", variable, out=kind)
    value.record.shape = list(shape)
    return value


@pytest.mark.parametrize("kind", ["float32", "qint8"])
def test_resource_variables(stateful, kind):
    x = stateful.input(2, 3, kind=kind)
    initialize(
        stateful,
        total=lambda once: once.op("RESHAPE", once.weights(6, kind=x.kind), [2, 3]),
        fixed=lambda once: once.weights(3, kind=x.kind),
    )
    total = handle(stateful, "total")
    before = read(stateful, total, x.kind, 2, 3)
    stateful.op("ASSIGN_VARIABLE", total, stateful.op("ADD", before, x), out=[])
    after = read(stateful, total, x.kind, 2, 3)
    fixed = read(stateful, handle(stateful, "fixed"), x.kind, 3)
    stateful.outputs = [before, stateful.op("SUB", after, fixed)]
    stateful.check(default_mode=False)


def test_an_initializer_without_a_seed_is_not_frozen(model):
    initialize(model, noise=lambda once: once.op("RANDOM_UNIFORM", [3], out="float32"))
    model.outputs = [read(model, handle(model, "noise"), "float32", 3)]
    with pytest.raises(tensorkiln.Error, match="random numbers without a seed"):
        tensorkiln.load(model.save())()


def test_a_loop_assigns_a_variable_that_it_is_handed(stateful):
    initialize(stateful, total=lambda once: once.weights(4))
    body = Subgraph(stateful)
    counter = body.input(kind="int32")
    body.inputs.append(variable := body.tensor("resource"))
    step = body.input(4)
    body.op(
        "ASSIGN_VARIABLE",
        variable,
        body.op("ADD", read(body, variable, "float32", 4), step),
        out=[],
    )
    body.outputs = [body.op("ADD", counter, 1), variable, step]
    condition = counts_to(stateful, 3, ((), "resource"), ((4,), "float32"))
    total = handle(stateful, "total")
    options = {"condSubgraphIndex": condition, "bodySubgraphIndex": body.index}
    stateful.op(
        "WHILE", 0, total, stateful.input(4), out=["int32", "resource", "float32"], **options
    )
    stateful.outputs = [read(stateful, total, "float32", 4)]
    stateful.check()


def test_a_subgraph_that_calls_itself_is_refused(model):
    model.op("STABLEHLO_COMPOSITE", model.input(2), decompositionSubgraphIndex=0)
    with pytest.raises(tensorkiln.Error, match="subgraph 0 is recursive"):
        tensorkiln.load(model.save(), backend="reference").run(model.feeds())


@pytest.mark.parametrize(("depth", "calls", "limit"), [(65, 1, "call_depth"), (30, 2, "nodes")])
def test_calls_past_a_limit_are_refused(model, depth, calls, limit):
    caller, x = model, model.input(2)
    for _ in range(depth):
        callee = Subgraph(model)
        for _ in range(calls):
            x = caller.op("STABLEHLO_COMPOSITE", x, decompositionSubgraphIndex=callee.index)
        caller, x = callee, callee.input(2)
    caller.op("NEG", x)
    with pytest.raises(tensorkiln.Error, match=f"--limit {limit}="):
        tensorkiln.load(model.save(), backend="reference").run(model.feeds())
