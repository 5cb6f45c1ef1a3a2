"""Python's keyword options as the native module takes them."""

from __future__ import annotations

import copy
import enum
import os
from collections.abc import Mapping, Sequence
from typing import Any, Literal, TypeAlias, TypedDict, TypeVar, cast

from numpy.typing import ArrayLike

from . import _native
from ._tensors import to_array

Path: TypeAlias = str | os.PathLike[str]
Names: TypeAlias = str | Sequence[str]
Shape: TypeAlias = Sequence[int | str | None]
Choice = TypeVar("Choice", bound=enum.Enum)


class Keywords(TypedDict, total=False):
    """The options that `load`, `compile`, `convert` and `verify` share."""

    inputs: Names | None
    tags: Names | None
    shapes: Mapping[str, Shape] | None
    bind: Mapping[str, ArrayLike] | None
    target: str
    optimize: Literal["speed", "size"]
    precision: Literal["float32", "bfloat16"]
    tuning: Path | bytes | None
    runner: Sequence[str] | None
    no_heap: bool
    max_arena: int | None
    limits: Mapping[str, int] | None
    dump_ir: Path | None
    choices: Mapping[str, object] | None


def choose(kinds: type[Choice], name: str) -> Choice:
    if name not in kinds.__members__:
        option = kinds.__name__.lower()
        raise ValueError(f"{option} must be one of {list(kinds.__members__)}, not {name!r}")
    return kinds[name]


def make_options(
    signature: Names | None, outputs: Names | None, exact: bool, keywords: Keywords
) -> _native.Options:
    if unknown := sorted(keywords.keys() - Keywords.__annotations__.keys()):
        raise TypeError(f"unexpected keyword argument {unknown[0]!r}")
    options = _native.Options()
    options.signature, *options.more_signatures = _to_list(signature) or [""]
    options.outputs = _to_list(outputs)
    options.exact = bool(exact)
    options.inputs = _to_list(keywords.get("inputs"))
    options.tags = _to_list(keywords.get("tags"))
    options.target = keywords.get("target", options.target)
    options.optimize = choose(_native.Optimize, keywords.get("optimize", "default"))
    options.precision = choose(_native.Precision, keywords.get("precision", "float32"))
    options.set_tuning(_read_tuning(keywords.get("tuning")))
    options.runner = _to_list(keywords.get("runner"))
    options.no_heap = bool(keywords.get("no_heap"))
    options.max_arena_bytes = keywords.get("max_arena")
    options.dump_ir = os.fspath(keywords.get("dump_ir") or "")
    options.choices = [f"{name}={value}" for name, value in (keywords.get("choices") or {}).items()]
    for name, limit in (keywords.get("limits") or {}).items():
        options.set_limit(name, limit)
    for name, shape in (keywords.get("shapes") or {}).items():
        options.set_shape(name, ["?" if size is None else str(size) for size in shape])
    for name, value in (keywords.get("bind") or {}).items():
        options.bind(name, to_array(value))
    return options


def snapshot(keywords: Keywords) -> Keywords:
    """A copy that can be pickled, and that the caller's later changes do not reach."""
    plain: Any = {k: dict(v) if isinstance(v, Mapping) else v for k, v in keywords.items()}
    if "tuning" in plain:
        plain["tuning"] = _read_tuning(plain["tuning"])
    return cast(Keywords, copy.deepcopy(plain))


def _read_tuning(file: Path | bytes | None) -> bytes:
    if file is None or isinstance(file, bytes):
        return file or b""
    return _native.read_tuning(os.fsencode(file))


def _to_list(names: Names | None) -> list[str]:
    return [names] if isinstance(names, str) else list(names or ())
