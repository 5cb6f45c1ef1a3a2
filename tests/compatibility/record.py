"""Adds what is new in the command line and the Python API to the lists of what must stay.

PYTHONPATH=build/python:tests/helpers .venv/bin/python tests/compatibility/record.py
"""

import re
from pathlib import Path

from interfaces import INTERFACES

KEY = re.compile(r" --json .*\.")

for name, describe in INTERFACES.items():
    path = Path(__file__).with_name(f"{name}.txt")
    facts = set(path.read_text().splitlines()) | describe()
    # A key that has a type or members needs no line of its own.
    facts -= {re.sub(r"(\[\])*( is .*|\.\w+)$", "", fact) for fact in facts if KEY.search(fact)}
    path.write_text("".join(f"{fact}\n" for fact in sorted(facts)))
