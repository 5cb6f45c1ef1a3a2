"""Checkpoint indexes with Snappy-compressed blocks, which some releases of TensorFlow wrote."""

import struct

import numpy as np
import pytest
import tensorflow as tf

import tensorkiln
from stored_models import save_function

X = np.float32([1, 2])


def varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def masked_crc32c(content):
    crc = 0xFFFFFFFF
    for byte in content:
        crc ^= byte
        for _ in range(8):
            crc = crc >> 1 ^ 0x82F63B78 * (crc & 1)
    crc ^= 0xFFFFFFFF
    return struct.pack("<I", ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF)


def snappy(content, stated_size=None):
    """The content as one literal, and the byte that names the method."""
    literal = struct.pack("<BH", 61 << 2, len(content) - 1) + content
    return varint(stated_size or len(content)) + literal + b"\1"


def save_repacked(folder, pack_data=snappy, pack_index=snappy):
    """Saves y = 3 x, and writes the blocks of its index again."""
    scale = tf.Variable(np.float32([3, 3]))
    save_function(lambda x: {"y": x * scale}, folder, [scale], x=tf.TensorSpec((2,)))
    path = folder / "variables" / "variables.index"
    original, table = path.read_bytes(), bytearray()

    def add_block(packed):
        handle = varint(len(table)) + varint(len(packed) - 1)
        table.extend(packed + masked_crc32c(packed))
        return handle

    # One block of data and its trailer are followed by an empty block of metadata.
    empty = struct.pack("<II", 0, 1)
    end = original.index(empty + b"\0" + masked_crc32c(empty + b"\0")) - 5
    data = add_block(pack_data(original[:end]))
    metadata = add_block(snappy(empty))
    index = add_block(pack_index(bytes([0, 1, len(data)]) + b"\xff" + data + empty))
    path.write_bytes(table + (metadata + index).ljust(40, b"\0") + original[-8:])
    return folder


def test_compressed_blocks_are_read(tmp_path):
    assert tensorkiln.load(save_repacked(tmp_path), backend="reference")(X).tolist() == [3, 6]


@pytest.mark.parametrize("block", ["pack_data", "pack_index"])
@pytest.mark.parametrize(
    ("pack", "message"),
    [
        (lambda content: snappy(content, 2**32 - 1), "cannot be unpacked"),
        (lambda content: content + b"\2", "unknown method"),
    ],
)
def test_a_block_is_checked_before_memory_is_taken_for_it(tmp_path, block, pack, message):
    with pytest.raises(tensorkiln.Error, match=message):
        tensorkiln.load(save_repacked(tmp_path, **{block: pack}), backend="reference")(X)
