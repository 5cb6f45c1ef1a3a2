"""The `kiln` command of an installed wheel.

It lies outside the package, because importing that loads NumPy, which takes longer than most
commands do.
"""

import ctypes
import os
import signal
import sys
from importlib.machinery import EXTENSION_SUFFIXES


def main() -> int:
    # Python's handlers would hold these back until the command is done.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)

    package = os.path.join(os.path.dirname(__file__), "tensorkiln")
    module = ctypes.CDLL(os.path.join(package, "_native" + EXTENSION_SUFFIXES[0]))
    words = (ctypes.c_char_p * (len(sys.argv) + 1))(*map(os.fsencode, sys.argv))
    return int(module.tensorkiln_main(len(sys.argv), words))
