import struct
import zipfile

import ml_dtypes
import numpy as np
import pytest

from checks import random
from sample_models import write_graph, write_identity

TYPES = ["?", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8", "c8"]

FORMS = {
    "plain": lambda array: array,
    "fortran": lambda array: np.asarray(array, order="F"),
    "big_endian": lambda array: array.astype(array.dtype.newbyteorder(">")),
    "both": lambda array: array.astype(array.dtype.newbyteorder(">"), order="F"),
}


@pytest.fixture(scope="module")
def every_type(tmp_path_factory):
    def build(tf):
        for dtype in [*map(np.dtype, TYPES), np.dtype(ml_dtypes.bfloat16)]:
            tf.identity(tf.placeholder(dtype, None, dtype.name), f"{dtype.name}_out")

    return write_graph(tmp_path_factory.mktemp("types") / "types.pb", build)


@pytest.fixture(scope="module")
def floats(tmp_path_factory):
    return write_identity(tmp_path_factory.mktemp("floats") / "floats.pb", np.float32, (2, 3))


@pytest.mark.parametrize("shape", [(), (0, 3), (2, 3, 4)])
@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
@pytest.mark.parametrize("form", FORMS)
def test_every_type_and_form_comes_back(kiln_run, every_type, tmp_path, form, save, shape):
    arrays = {np.dtype(code).name: random(*shape, dtype=code) for code in TYPES}
    bfloat16 = random(*shape, dtype=ml_dtypes.bfloat16)
    formed = {name: FORMS[form](array) for name, array in arrays.items()}
    save(tmp_path / "inputs.npz", bfloat16=bfloat16, **formed)
    results = kiln_run(every_type, "--inputs", "inputs.npz")
    for name, array in arrays.items():
        np.testing.assert_array_equal(results[f"{name}_out:0"], array, strict=True)
    assert results["bfloat16_out:0"].tobytes() == bfloat16.tobytes()


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
def test_every_version_of_npy(kiln_run, floats, tmp_path, version):
    x = random(2, 3)
    with open(tmp_path / "x.data", "wb") as file:
        np.lib.format.write_array(file, x, version)
    np.testing.assert_array_equal(kiln_run(floats, "--input", "x.data")["y:0"], x)


def write_with_header(path, header):
    start = b"\x93NUMPY\1\0" + struct.pack("<H", len(header)) + header.encode()
    path.write_bytes(start + np.arange(6, dtype="<f4").tobytes())


@pytest.mark.parametrize(
    "header",
    [
        "{'descr':'<f4','fortran_order':True,'shape':(2,3)}",
        "{\r\n\t'descr'\t:\t'<f4',\r\n\t'fortran_order' :\f True ,'shape':\n(\n2\t,\n3,\n),\n}\n",
        '{"shape": (2, 3), "fortran_order":\tTrue, "descr": "=f4"}',
        " {u'descr': u'<f4', u'fortran_order': False, u'shape': (2L, 3L), }",
    ],
)
@pytest.mark.filterwarnings("ignore:Reading")
def test_a_header_is_read_as_numpy_reads_it(kiln_run, floats, tmp_path, header):
    write_with_header(tmp_path / "x.npy", header)
    results = kiln_run(floats, "--input", "x.npy")
    np.testing.assert_array_equal(results["y:0"], np.load(tmp_path / "x.npy"))


@pytest.mark.parametrize(
    "rest",
    [
        "'fortran_order': true, 'shape': (2, 3)}",
        "'fortran_order': 1, 'shape': (2, 3)}",
        "'fortran_order': False, 'shape': (2, 3), 'fortran_order': True}",
        "'fortran_order': False, 'shape': (2 3)}",
        "'fortran_order': False, 'shape': (2, 3",
        "'shape': (2, 3)}",
    ],
)
def test_a_header_is_not_guessed_at(kiln, floats, tmp_path, rest):
    write_with_header(tmp_path / "x.npy", "{'descr': '<f4', " + rest)
    assert "'x.npy': its header" in kiln("run", floats, "--input", "x.npy", status=1).stderr


def test_an_archive_from_a_macs_finder(kiln_run, floats, tmp_path):
    x = random(2, 3)
    np.savez(tmp_path / "x.npz", x=x)
    with zipfile.ZipFile(tmp_path / "x.npz", "a") as archive:
        archive.mkdir("__MACOSX")
        archive.writestr("__MACOSX/._x.npy", bytes(26))
    np.testing.assert_array_equal(kiln_run(floats, "--inputs", "x.npz")["y:0"], x)


def test_keys_are_any_text(kiln_run, tmp_path):
    import tensorflow as tf

    given, wanted = "größe/入力 a.npy", 'say "%s" \\'
    graph = tf.compat.v1.GraphDef()
    graph.node.add(name=given, op="Placeholder").attr["dtype"].type = tf.int32.as_datatype_enum
    graph.node.add(name=wanted, op="Neg", input=[given])
    (tmp_path / "names.pb").write_bytes(graph.SerializeToString())
    results = kiln_run("names.pb", {given: np.int32([3])}, "--output", wanted)
    assert results[wanted].tolist() == [-3]


def test_64_bit_numbers_are_narrowed_with_a_note(kiln, pair_model, tmp_path):
    np.savez(tmp_path / "wide.npz", a=[1.5, 2.0], b=np.float32(2), n=[2**31 - 2, -(2**31)])
    done = kiln("run", pair_model, "--inputs", "wide.npz", "--inputs", "wide.npz")
    assert "2147483647 -2147483647" in done.stdout
    assert sorted(done.stderr.splitlines()) == [
        "note: converted the input 'a' from float64 to float32",
        "note: converted the input 'n' from int64 to int32",
    ]


def test_integers_that_do_not_fit_are_refused(kiln, pair_model, tmp_path):
    np.savez(tmp_path / "wide.npz", n=[0, 2**31])
    done = kiln("run", pair_model, "--inputs", "wide.npz", "--output", "next", status=1)
    assert "'n' has the type int32, which cannot hold the value 2147483648" in done.stderr


@pytest.mark.parametrize(
    ("array", "words"),
    [
        (np.zeros(1, "M8[s]"), "type '<M8"),
        (np.array([None]), "type '|O'"),
        (np.zeros(1, "i4,f4"), "records"),
    ],
)
def test_arrays_that_hold_no_numbers_are_refused(kiln, floats, tmp_path, array, words):
    np.savez(tmp_path / "odd.npz", x=array)
    message = kiln("run", floats, "--inputs", "odd.npz", status=1).stderr
    assert "the array 'x' in 'odd.npz'" in message
    assert words in message


@pytest.mark.parametrize(("save", "option"), [(np.save, "--input"), (np.savez, "--inputs")])
def test_every_truncation_is_refused(kiln, floats, tmp_path, save, option):
    with open(tmp_path / "whole", "wb") as file:
        save(file, random(2, 3))
    whole = (tmp_path / "whole").read_bytes()
    for length in range(0, len(whole), 7):
        (tmp_path / "part").write_bytes(whole[:length])
        assert "'part'" in kiln("run", floats, option, "part", status=1).stderr


def test_a_changed_value_fails_the_archives_checksum(kiln, floats, tmp_path):
    x = random(2, 3)
    path = tmp_path / "x.npz"
    np.savez(path, x=x)
    path.write_bytes(path.read_bytes().replace(x.tobytes(), (x + 1).tobytes()))
    assert "damaged" in kiln("run", floats, "--inputs", path, status=1).stderr


def test_a_huge_shape_in_a_small_file_is_refused(kiln, floats, tmp_path):
    header = {"descr": "<f4", "fortran_order": True, "shape": (2**40, 2**20)}
    with open(tmp_path / "huge.npy", "wb") as file:
        np.lib.format.write_array_header_1_0(file, header)
    assert "cannot read 'huge.npy'" in kiln("run", floats, "--input", "huge.npy", status=1).stderr


def test_an_array_and_an_archive_are_not_mistaken_for_each_other(kiln, floats, tmp_path):
    np.save(tmp_path / "x.npy", random(2, 3))
    np.savez(tmp_path / "x.npz", x=random(2, 3))
    assert "a single array" in kiln("run", floats, "--inputs", "x.npy", status=1).stderr
    assert "with --inputs" in kiln("run", floats, "--input", "x.npz", status=1).stderr
