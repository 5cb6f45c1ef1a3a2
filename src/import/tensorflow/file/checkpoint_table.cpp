// LevelDB trusts its files: it allocates a block at the size that the file states, before it reads
// or checks it. So every size is checked here first.

#include "import/tensorflow/file/checkpoint_table.h"

#include <leveldb/env.h>
#include <leveldb/iterator.h>
#include <leveldb/options.h>
#include <leveldb/table.h>
#include <snappy.h>

#include <algorithm>
#include <cstring>
#include <memory>

#include "support/error.h"

namespace kiln::tf {
namespace {

constexpr size_t kFooterBytes = 48;
/// After each block: how it is compressed, and a checksum.
constexpr size_t kTrailerBytes = 5;

std::string_view take(std::string_view& rest, uint64_t count) {
  if (count > rest.size()) {
    fail("it refers to bytes that are not there; it may be truncated");
  }
  const std::string_view part = rest.substr(0, count);
  rest.remove_prefix(count);
  return part;
}

uint64_t take_varint(std::string_view& rest) {
  uint64_t value = 0;
  for (int shift = 0; shift < 64; shift += 7) {
    const auto byte = static_cast<uint8_t>(take(rest, 1)[0]);
    value |= uint64_t{byte & 0x7FU} << shift;
    if (byte < 0x80) {
      return value;
    }
  }
  fail("a number has too many bytes");
}

struct StoredBlock {
  std::string_view bytes;
  bool is_compressed;
};

/// Takes the offset and the size of a block from `handles`, and gives that part of the file.
StoredBlock take_block(std::string_view& handles, std::string_view file) {
  take(file, take_varint(handles));
  const std::string_view stored = take(file, take_varint(handles));
  const char method = take(file, kTrailerBytes)[0];
  if (method != leveldb::kNoCompression && method != leveldb::kSnappyCompression) {
    fail("a block is compressed by an unknown method");
  }
  return {stored, method == leveldb::kSnappyCompression};
}

/// Confirms, without taking memory, that a compressed block unpacks to the size that it states.
void check_compression(const StoredBlock& block) {
  if (block.is_compressed &&
      !snappy::IsValidCompressedBuffer(block.bytes.data(), block.bytes.size())) {
    fail("a compressed block cannot be unpacked");
  }
}

std::string content_of(const StoredBlock& block) {
  check_compression(block);
  std::string content(block.bytes);
  if (block.is_compressed) {
    snappy::Uncompress(block.bytes.data(), block.bytes.size(), &content);
  }
  return content;
}

/// The footer leads to a block of metadata and to an index, whose values lead to the other blocks.
void check_blocks(std::string_view file) {
  std::string_view footer = file.substr(file.size() - std::min(file.size(), kFooterBytes));
  check_compression(take_block(footer, file));
  const std::string content = content_of(take_block(footer, file));
  std::string_view index = content;

  // A block ends with the offsets of its whole keys, and their count. Reading starts at the first.
  const auto take_last_word = [&] {
    const std::string_view before = take(index, index.size() - sizeof(uint32_t));
    uint32_t word = 0;
    std::memcpy(&word, index.data(), sizeof word);
    index = before;
    return word;
  };
  uint32_t start = 0;
  for (uint32_t count = take_last_word(); count > 0; --count) {
    start = take_last_word();
  }
  take(index, start);
  size_t block_bytes = 0;
  while (!index.empty()) {
    take_varint(index);  // The length of what the key shares with the one before.
    const uint64_t key_bytes = take_varint(index);
    const uint64_t value_bytes = take_varint(index);
    take(index, key_bytes);
    std::string_view handle = take(index, value_bytes);
    const StoredBlock block = take_block(handle, file);
    block_bytes += block.bytes.size();
    if (block_bytes > file.size()) {
      fail("its blocks overlap");
    }
    check_compression(block);
  }
}

class MemoryFile : public leveldb::RandomAccessFile {
 public:
  explicit MemoryFile(std::string_view bytes) : bytes_(bytes) {}

  leveldb::Status Read(uint64_t offset, size_t count, leveldb::Slice* result,
                       char* /*scratch*/) const override {
    if (offset > bytes_.size() || count > bytes_.size() - offset) {
      return leveldb::Status::Corruption("a block lies beyond the end of the file");
    }
    *result = leveldb::Slice(bytes_.data() + offset, count);
    return leveldb::Status::OK();
  }

 private:
  std::string_view bytes_;
};

void require_ok(const leveldb::Status& status) {
  if (!status.ok()) {
    throw Error(status.ToString());
  }
}

}  // namespace

std::map<std::string, std::string> read_table(std::string_view bytes) {
  check_blocks(bytes);
  MemoryFile file(bytes);
  leveldb::Options options;
  options.paranoid_checks = true;
  leveldb::Table* opened = nullptr;
  require_ok(leveldb::Table::Open(options, &file, bytes.size(), &opened));
  const std::unique_ptr<leveldb::Table> table(opened);

  leveldb::ReadOptions read_options;
  read_options.verify_checksums = true;
  const std::unique_ptr<leveldb::Iterator> entry(table->NewIterator(read_options));
  std::map<std::string, std::string> entries;
  for (entry->SeekToFirst(); entry->Valid(); entry->Next()) {
    entries[entry->key().ToString()] = entry->value().ToString();
  }
  require_ok(entry->status());
  return entries;
}

}  // namespace kiln::tf
