"""Runs compiled models with an inaccessible page on each side of all their memory.

A block is rarely a whole number of pages, so a model runs once with every block against the page
before it, and once against the page after it. Fresh memory is full of NaNs, and inputs are
read-only. `Worker` does this in another process, which a stray access can end. Needs no TensorFlow.
"""

import _ctypes
import ctypes
import mmap
import multiprocessing
import os
import resource
import shlex
import signal
import subprocess
import tempfile
from ctypes import CFUNCTYPE, c_char_p, c_int32, c_int64, c_size_t, c_void_p
from pathlib import Path

import numpy as np

import tensorkiln

# NumPy's codes, by the numbers in a generated header. It has none for bfloat16.
DTYPES = ["?", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", None, "f4", "f8", "c8"]
RUN_FAILED = 4
JUNK = 0xFF
SECONDS_ALLOWED = 120


class StatusError(Exception):
    """A library's function gave a status other than OK. The arguments are that and its message."""


class FaultError(Exception):
    """Generated code did not compile, crashed, hung, or misused its memory."""


FAILURES = (tensorkiln.Error, StatusError, FaultError)

Allocate = CFUNCTYPE(c_void_p, c_void_p, c_size_t)
Release = CFUNCTYPE(None, c_void_p, c_void_p)


class Tensor(ctypes.Structure):
    _fields_ = (("data", c_void_p), ("rank", c_int32), ("shape", c_int64 * 8))


class Info(ctypes.Structure):
    _fields_ = (
        *(("name", c_char_p), ("dtype", c_int32), ("rank", c_int32), ("shape", c_int64 * 8)),
        *(("scale_count", c_int32), ("axis", c_int32), ("scales", c_void_p), ("zeros", c_void_p)),
    )


class Options(ctypes.Structure):
    _fields_ = (
        *(("size", c_size_t), ("threads", c_int32), ("arena", c_void_p), ("context", c_void_p)),
        *(("allocate", Allocate), ("release", Release), ("parallel_for", c_void_p)),
    )


def protect(address, size, access):
    assert ctypes.CDLL(None).mprotect(c_void_p(address), c_size_t(size), access) == 0


class Block:
    def __init__(self, size, alignment, is_at_end):
        page = mmap.PAGESIZE
        self.room = -(-size // page) * page
        pages = np.frombuffer(mmap.mmap(-1, self.room + 2 * page, mmap.MAP_PRIVATE), np.uint8)
        self.memory, self.base = pages[page:-page], pages.ctypes.data + page
        self.memory[:] = JUNK
        self.start = (self.room - size) // alignment * alignment if is_at_end else 0
        self.end = self.start + size
        self.address = self.base + self.start
        protect(self.base - page, page, 0)
        protect(self.base + self.room, page, 0)

    def make_read_only(self):
        protect(self.base, self.room, mmap.PROT_READ)

    def check_margins(self):
        if (self.memory[: self.start] != JUNK).any() or (self.memory[self.end :] != JUNK).any():
            raise FaultError(f"a byte beside a block of {self.end - self.start} was overwritten")


def read_block(size, is_at_end, offset):
    """For testing the guards themselves."""
    block = Block(size, 1, is_at_end)
    return ctypes.string_at(block.address + offset, 1)


class GuardedSession:
    """A session of a library whose prefix is `model`."""

    def __init__(self, library, alignment, is_at_end):
        self.library, self.is_at_end = library, is_at_end
        self.blocks = {}
        allocate = Allocate(lambda _, size: self.allocate(size, alignment).address)
        release = Release(self.release)
        self.options = Options(ctypes.sizeof(Options), 2, allocate=allocate, release=release)
        self.handle = c_void_p()
        status = library.model_create(ctypes.byref(self.options), ctypes.byref(self.handle))
        if status != 0:
            raise StatusError(status, "no session")

    def close(self):
        self.library.model_destroy(self.handle)

    def allocate(self, size, alignment):
        block = Block(size, alignment, self.is_at_end)
        self.blocks[block.address] = block
        return block

    def release(self, _, address):
        del self.blocks[address]

    def ports(self, describe):
        describe.restype = Info
        found = []
        while (info := describe(len(found))).name is not None:
            found.append(info)
        return found

    def place_input(self, array):
        block = self.allocate(array.nbytes, array.itemsize)
        ctypes.memmove(block.address, array.tobytes(), array.nbytes)
        block.make_read_only()
        return Tensor(block.address, array.ndim, array.shape)

    def place_output(self, info):
        shape, item = info.shape[: info.rank], np.dtype(DTYPES[info.dtype]).itemsize
        size = int(np.prod(shape)) * item
        return Tensor(None if -1 in shape else self.allocate(size, item).address)

    def run(self, arrays):
        library = self.library
        names = [info.name.decode() for info in self.ports(library.model_input_info)]
        ports = self.ports(library.model_output_info)
        inputs = (Tensor * len(names))(*(self.place_input(np.asarray(arrays[n])) for n in names))
        outputs = (Tensor * len(ports))(*map(self.place_output, ports))
        status = library.model_run(self.handle, inputs, outputs)
        for block in self.blocks.values():
            block.check_margins()
        if status != 0:
            library.model_error_message.restype = c_char_p
            raise StatusError(status, library.model_error_message(self.handle).decode())
        results = {}
        for info, output in zip(ports, outputs, strict=True):
            result = np.empty(output.shape[: output.rank], DTYPES[info.dtype])
            ctypes.memmove(result.ctypes.data, output.data, result.nbytes)
            results[info.name.decode()] = result
        return results


def build_library(path, folder, backend, options):
    library = folder / "libmodel.so"
    if backend == "native":
        tensorkiln.compile(path, library, **options)
        return library
    tensorkiln.compile(path, folder / "model.c", **options)
    # Without optimisation, C builds several times faster, and keeps every access that it has.
    flags = ["-O0", "-fPIC", "-shared", *shlex.split(os.environ.get("CFLAGS", ""))]
    done = subprocess.run(
        ["cc", *flags, folder / "model.c", "-o", library, "-lm"], capture_output=True, text=True
    )
    if done.returncode != 0:
        raise FaultError(done.stderr[:2000])
    return library


def run_library(library, arrays, alignment):
    """Also runs a session a second time, on what the first run left in its arena."""
    outcomes = []
    for is_at_end, runs in [(True, 1), (False, 2)]:
        session = GuardedSession(library, alignment, is_at_end)
        for _ in range(runs):
            library.model_reset(session.handle)
            try:
                outcomes.append(session.run(arrays))
            except StatusError as error:
                outcomes.append(error)
        session.close()
    first = outcomes[0]
    for outcome in outcomes[1:]:
        try:
            np.testing.assert_equal(
                getattr(outcome, "args", outcome), getattr(first, "args", first)
            )
        except AssertionError as error:
            raise FaultError(f"runs on the same inputs differ: {error}") from None
    return first


def interpret(model, arrays):
    try:
        return model.run(arrays)
    except tensorkiln.InternalError:
        raise
    except tensorkiln.Error as error:
        return StatusError(RUN_FAILED, str(error))


def run_model(path, runs, backend, **options):
    if backend == "reference":
        model = tensorkiln.load(path, backend=backend, **options)
        return [interpret(model, arrays) for arrays in runs]
    with tempfile.TemporaryDirectory(dir=Path(path).parent) as folder:
        library = ctypes.CDLL(build_library(path, Path(folder), backend, options))
    outcomes = [run_library(library, arrays, 64 if backend == "native" else 8) for arrays in runs]
    _ctypes.dlclose(library._handle)
    return outcomes


def serve(connection):
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    while True:
        function, arguments, options = connection.recv()
        signal.alarm(SECONDS_ALLOWED)
        try:
            connection.send(function(*arguments, **options))
        except FAILURES as error:
            connection.send(error)
        signal.alarm(0)


class Worker:
    """A process that serves until it crashes, and is then replaced."""

    def __init__(self):
        self.process = None

    def __enter__(self):
        return self

    def __exit__(self, *_):
        if self.process is not None:
            self.process.kill()
            self.process.join()

    def run(self, path, arrays, backend, **options):
        """The outputs by name. Takes the options of `tensorkiln.compile`, and raises FAILURES."""
        (outcome,) = self.run_each(path, [arrays], backend, **options)
        if isinstance(outcome, StatusError):
            raise outcome
        return outcome

    def run_each(self, path, runs, backend, **options):
        """Compiles once, and gives the outputs or a StatusError for each dict of inputs."""
        return self.call(run_model, path, runs, backend, **options)

    def call(self, function, *arguments, **options):
        if self.process is None:
            context = multiprocessing.get_context("spawn")
            self.connection, theirs = context.Pipe()
            self.process = context.Process(target=serve, args=(theirs,), daemon=True)
            self.process.start()
            theirs.close()
        self.connection.send((function, arguments, options))
        try:
            reply = self.connection.recv()
        except EOFError:
            ended, self.process = self.process, None
            ended.join()
            code = ended.exitcode
            raise FaultError(signal.Signals(-code).name if code < 0 else f"exit {code}") from None
        if isinstance(reply, Exception):
            raise reply
        return reply
