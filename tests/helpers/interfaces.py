"""Describes the public interfaces as sets of facts, such that an addition only adds facts."""

import dataclasses
import enum
import inspect
import json
import re
import subprocess
import tempfile

import tensorkiln
from sample_models import DEMO, DIGITS

KILN = DEMO.parent / "build" / "bin" / "kiln"

# An entry of --help, as in "  --backend c|native|reference ...  Default: native".
HELP_ENTRY = re.compile(r"^  (?:-\w,)?([\w-]+)((?: \S+)*)", re.MULTILINE)

REPORTS = {
    "inspect": [DIGITS, "--nodes"],
    "run": [DIGITS, "--input", DEMO / "digit.png"],
    "bench": [DIGITS, "--runs", "1", "--threads", "1", "--profile"],
    "verify": [DIGITS],
    "compile": [DIGITS, "-o", "digits.c"],
    "cache": [],
}


def _output_of(*words):
    with tempfile.TemporaryDirectory() as folder:
        return subprocess.check_output([KILN, *words], cwd=folder, text=True)


def _help_entries(*command):
    text = _output_of(*command, "--help").partition("Examples:")[0]
    return [(name, rest.split()) for name, rest in HELP_ENTRY.findall(text)]


def _command_facts(command):
    required = []
    for name, words in _help_entries(command):
        if "REQUIRED" in words:
            required.append(name)
        if name.startswith("-") and (not words or words[0] == "Excludes:"):
            yield f"{command} {name} takes no value"
        elif words and re.fullmatch(r"[a-z]+(\|[a-z]+)+", words[0]):
            yield from (f"{command} {name} takes {word}" for word in words[0].split("|"))
        else:
            yield f"{command} {name} takes a value"
    yield f"{command} requires {' '.join(required) or 'nothing'}"


def _json_facts(path, value):
    if isinstance(value, dict):
        for key, member in value.items():
            yield f"{path}.{key}"
            yield from _json_facts(f"{path}.{key}", member)
    elif isinstance(value, list):
        for element in value:
            yield from _json_facts(f"{path}[]", element)
    elif value is not None:
        kind = {str: "text", bool: "true or false"}.get(type(value), "a number")
        yield f"{path} is {kind}"


def command_line():
    facts = set()
    for name, _ in _help_entries():
        facts.update([name] if name.startswith("-") else _command_facts(name))
    for command, words in REPORTS.items():
        report = json.loads(_output_of(command, *words, "--json"))
        facts.update(_json_facts(f"{command} --json ", report))
    return facts


def function_facts(name, function):
    required = []
    for position, parameter in enumerate(inspect.signature(function).parameters.values()):
        if parameter.kind == parameter.VAR_KEYWORD:
            yield f"{name}(**)"
        elif parameter.kind == parameter.VAR_POSITIONAL:
            yield f"{name}(*)"
        elif parameter.name != "self":
            is_optional = parameter.default is not parameter.empty
            text = f"{parameter.name}={parameter.default!r}" if is_optional else parameter.name
            place = "" if parameter.kind == parameter.KEYWORD_ONLY else f" at {position}"
            yield f"{name}({text}){place}"
            required += [] if is_optional else [parameter.name]
    yield f"{name} requires {' '.join(required) or 'nothing'}"


def _class_facts(name, kind):
    for base in kind.__mro__[1:]:
        if issubclass(base, Exception):
            yield f"{name} is a {base.__name__}"
    if dataclasses.is_dataclass(kind):
        yield from (f"{name}.{f.name} at {i}" for i, f in enumerate(dataclasses.fields(kind)))
    elif issubclass(kind, enum.Enum):
        yield from (f"{name}.{member.name} = {member.value}" for member in kind)
    elif issubclass(kind, Exception):
        yield from (f"{name}.{key}" for key in vars(kind) if not key.startswith("_"))
    else:
        is_made_by_callers = kind is tensorkiln.Interpreter
        for key, member in inspect.getmembers(kind):
            if key == "__init__" and is_made_by_callers:
                yield from function_facts(name, member)
            elif key.startswith("_") and key != "__call__":
                continue
            elif inspect.isfunction(member):
                yield from function_facts(f"{name}.{key}", member)
            else:
                yield f"{name}.{key}"


def python_api():
    facts = {f"keyword {name}" for name in tensorkiln._options.Keywords.__annotations__}
    facts.remove("keyword choices")  # It is for testing the compiler.
    for name in tensorkiln.__all__:
        member = getattr(tensorkiln, name)
        facts.update((_class_facts if inspect.isclass(member) else function_facts)(name, member))
    return facts


INTERFACES = {"command_line": command_line, "python_api": python_api}
