"""Sorts the files that the tests have left in one folder into a corpus for each fuzzer."""

import hashlib
import sys
from pathlib import Path

from google.protobuf import text_format
from google.protobuf.message import DecodeError
from tensorflow.core.framework.graph_pb2 import GraphDef

LARGEST = 32 << 10
SEPARATOR = b"<next file>"
FUZZERS = {".pb": "graphdef", ".pbtxt": "graphdef", ".tflite": "tflite"}
FUZZERS |= {".npy": "arrays", ".npz": "arrays"}
FUZZERS |= {".image": "media", ".png": "media", ".sound": "media", ".wav": "media"}


def seeds_of(path):
    content = path.read_bytes()
    if path.name == "saved_model.pb":
        names = ["variables.index", "variables.data-00000-of-00001"]
        files = [path.parent / "variables" / name for name in names]
        parts = [file.read_bytes() if file.is_file() else b"" for file in files]
        yield "saved_model", SEPARATOR.join([*parts, content])
        return
    yield FUZZERS[path.suffix], content
    if path.suffix == ".pb":
        try:
            yield "graphdef", text_format.MessageToString(GraphDef.FromString(content)).encode()
        except DecodeError:
            return


def main(source, corpora):
    for path in source.rglob("*"):
        if path.suffix in FUZZERS and path.is_file() and path.stat().st_size <= LARGEST:
            for fuzzer, content in seeds_of(path):
                if len(content) <= LARGEST:
                    (corpora / fuzzer).mkdir(parents=True, exist_ok=True)
                    (corpora / fuzzer / hashlib.sha1(content).hexdigest()).write_bytes(content)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
