#include "import/tensorflow/file/checkpoint.h"

#include <algorithm>
#include <cstring>

#include "import/tensorflow/file/checkpoint_table.h"
#include "import/tensorflow/file/crc32c.h"
#include "import/tensorflow/file/messages.h"
#include "support/failed_download.h"
#include "support/integers.h"

namespace kiln::tf {
namespace {

Bytes read_part(const std::string& path) {
  Bytes bytes = read_file(path);
  refuse_failed_download(path, bytes.view);
  return bytes;
}

/// A number of at least -1, in a form that sorts as bytes: n leading ones announce n bytes.
std::string ordered_number(int64_t number) {
  if (number < 0) {
    return "\x7f";
  }
  int length = 1;
  while (length < 8 && number >> ((7 * length) - 1) != 0) {
    ++length;
  }
  const uint64_t bits = number | (((uint64_t{1} << length) - 1) << (7 * length));
  std::string bytes;
  while (length-- > 0) {
    bytes += static_cast<char>(bits >> (8 * length));
  }
  return bytes;
}

/// The key of the entry that holds one block of a sliced tensor.
std::string piece_key(const std::string& name, const TensorBlock& block) {
  std::string key = '\0' + name + '\0' + "\x01\x01" + static_cast<char>(block.starts.size());
  for (size_t axis = 0; axis < block.starts.size(); ++axis) {
    key += ordered_number(block.starts[axis]) + ordered_number(block.lengths[axis]);
  }
  return key;
}

TensorBlock to_block(const proto::BundleEntry::Slice& slice) {
  TensorBlock block;
  for (const auto& extent : slice.extent()) {
    block.starts.push_back(extent.start());
    block.lengths.push_back(extent.has_length() ? extent.length() : -1);
  }
  return block;
}

/// The same block with every length spelled out. Throws Error unless it lies within `shape`.
TensorBlock within(TensorBlock block, const std::vector<int64_t>& shape, const std::string& key) {
  bool fits = block.starts.size() == shape.size();
  for (size_t axis = 0; fits && axis < shape.size(); ++axis) {
    int64_t& length = block.lengths[axis];
    length = length < 0 ? shape[axis] : length;
    fits = block.starts[axis] >= 0 && length <= shape[axis] - block.starts[axis];
  }
  if (!fits) {
    fail("a slice of '{}' in the checkpoint lies outside its shape {}", key, list_string(shape));
  }
  return block;
}

/// Copies the elements that two blocks of one tensor share, and returns their number.
int64_t copy_overlap(const Array& from, const TensorBlock& from_block, Array& to,
                     const TensorBlock& to_block) {
  const int rank = from.rank();
  std::vector<int64_t> starts(rank);
  std::vector<int64_t> lengths(rank);
  for (int axis = 0; axis < rank; ++axis) {
    starts[axis] = std::max(from_block.starts[axis], to_block.starts[axis]);
    const int64_t end = std::min(from_block.starts[axis] + from_block.lengths[axis],
                                 to_block.starts[axis] + to_block.lengths[axis]);
    lengths[axis] = std::max<int64_t>(end - starts[axis], 0);
  }
  const auto byte_offset = [&](int64_t element, const TensorBlock& block) {
    int64_t offset = 0;
    int64_t stride = size_of(from.dtype());
    for (int axis = rank - 1; axis >= 0; --axis) {
      offset += (starts[axis] - block.starts[axis] + (element % lengths[axis])) * stride;
      element /= lengths[axis];
      stride *= block.lengths[axis];
    }
    return offset;
  };
  const int64_t count = element_count(lengths);
  const int64_t row = rank == 0 ? 1 : lengths.back();
  for (int64_t element = 0; element < count; element += row) {
    std::memcpy(to.data() + byte_offset(element, to_block),
                from.data() + byte_offset(element, from_block), row * size_of(from.dtype()));
  }
  return count;
}

}  // namespace

Checkpoint::Checkpoint(std::string prefix) : prefix_(std::move(prefix)) {
  try {
    read_index();
  } catch (const Error& error) {
    index_error_ = error.what();
    return;
  }
  for (int shard = 0; shard < shard_count_; ++shard) {
    try {
      shards_[shard] = read_part(shard_path(shard));
    } catch (const Error& error) {
      shard_errors_[shard] = error.what();
    }
  }
}

void Checkpoint::read_index() {
  constexpr int kMostShards = 99'999;
  const std::string path = prefix_ + ".index";
  index_ = read_part(path);
  try {
    entries_ = read_table(index_.view);
  } catch (const Error& error) {
    fail("{} is damaged ({})", path, error.what());
  }
  proto::BundleHeader header;
  if (!entries_.contains("") || !parse_binary(entries_[""], header) ||
      header.num_shards() > kMostShards) {
    fail("{} is damaged: it has no valid header", path);
  }
  if (header.endianness() != 0) {
    fail("{} was written on a big-endian machine", path);
  }
  shard_count_ = header.num_shards();
}

std::string Checkpoint::shard_path(int shard) const {
  return fmt::format("{}.data-{:05}-of-{:05}", prefix_, shard, shard_count_);
}

proto::BundleEntry Checkpoint::find(const std::string& key) const {
  if (!index_error_.empty()) {
    fail("the checkpoint's index is missing or damaged: {}", index_error_);
  }
  const auto found = entries_.find(key);
  proto::BundleEntry entry;
  if (found == entries_.end() || !parse_binary(found->second, entry)) {
    std::string printable = key;
    std::erase_if(printable, [](unsigned char letter) { return letter < ' ' || letter > '~'; });
    fail("the checkpoint {} has no entry '{}'", prefix_, printable);
  }
  return entry;
}

std::string_view Checkpoint::stored_bytes(const proto::BundleEntry& entry,
                                          const std::string& key) const {
  if (const auto error = shard_errors_.find(entry.shard_id()); error != shard_errors_.end()) {
    fail("a shard of the checkpoint is missing: {}", error->second);
  }
  const auto shard = shards_.find(entry.shard_id());
  if (shard == shards_.end()) {
    fail("{}.index is damaged: '{}' lies in shard {} of {}", prefix_, key, entry.shard_id(),
         shard_count_);
  }
  const std::string_view bytes = shard->second.view;
  const auto offset = static_cast<uint64_t>(entry.offset());
  if (offset > bytes.size() || static_cast<uint64_t>(entry.size()) > bytes.size() - offset) {
    fail("the checkpoint shard {} is truncated: it has {} bytes, but '{}' takes {} from byte {} on",
         shard_path(entry.shard_id()), bytes.size(), key, entry.size(), offset);
  }
  return bytes.substr(offset, entry.size());
}

void Checkpoint::verify(uint32_t crc, const proto::BundleEntry& entry,
                        const std::string& key) const {
  if (mask_crc32c(crc) != entry.crc32c()) {
    fail("the checkpoint shard {} is damaged: the checksum of '{}' does not match",
         shard_path(entry.shard_id()), key);
  }
}

Array Checkpoint::read_piece(const proto::BundleEntry& entry, const std::string& key) const {
  const DType dtype = require_dtype(entry.dtype());
  std::vector<int64_t> shape = stored_extents(entry.shape(), dtype);
  std::string_view bytes = stored_bytes(entry, key);
  if (dtype == DType::String) {
    // A checksum lies between the lengths and the texts. The entry's own covers all three, but with
    // each length as four bytes.
    const std::vector<uint64_t> lengths = take_lengths(bytes, element_count(shape));
    const std::vector<uint32_t> words(lengths.begin(), lengths.end());
    const uint32_t crc =
        extend_crc32c(0, {reinterpret_cast<const char*>(words.data()), 4 * words.size()});
    verify(extend_crc32c(crc, bytes), entry, key);
    return to_strings(bytes.substr(std::min(sizeof crc, bytes.size())), lengths, std::move(shape));
  }
  if (entry.size() != element_count(shape) * size_of(dtype)) {
    fail("{}.index is damaged: the size of '{}' does not suit its shape", prefix_, key);
  }
  verify(extend_crc32c(0, bytes), entry, key);
  if (dtype != DType::Bool) {
    return Array::view(dtype, std::move(shape), bytes.data(), shards_.at(entry.shard_id()).owner);
  }
  Array array = Array::copy(dtype, std::move(shape), bytes.data());
  normalize_bools(array);
  return array;
}

Array Checkpoint::read(const std::string& key, const std::optional<TensorBlock>& block) const {
  const proto::BundleEntry entry = find(key);
  if (entry.slices().empty() && !block) {
    return read_piece(entry, key);
  }
  const DType dtype = require_dtype(entry.dtype());
  if (dtype == DType::String) {
    fail("Tensorkiln does not support '{}', a variable of strings in several parts", key);
  }
  const std::vector<int64_t> shape = stored_extents(entry.shape(), dtype);
  const TensorBlock whole{std::vector<int64_t>(shape.size()), shape};
  const TensorBlock wanted = within(block.value_or(whole), shape, key);
  Array result(dtype, wanted.lengths);
  if (entry.slices().empty()) {
    copy_overlap(read_piece(entry, key), whole, result, wanted);
    return result;
  }

  int64_t copied = 0;
  for (const proto::BundleEntry::Slice& slice : entry.slices()) {
    const TensorBlock stored = within(to_block(slice), shape, key);
    bool overlaps = true;
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      overlaps = overlaps && stored.starts[axis] < wanted.starts[axis] + wanted.lengths[axis] &&
                 wanted.starts[axis] < stored.starts[axis] + stored.lengths[axis];
    }
    if (overlaps) {
      const Array piece = read_piece(find(piece_key(key, to_block(slice))), key);
      if (piece.dtype() != dtype || piece.shape() != stored.lengths) {
        fail("{}.index is damaged: a slice of '{}' has the wrong type", prefix_, key);
      }
      copied += copy_overlap(piece, stored, result, wanted);
    }
  }
  if (copied != result.size()) {
    fail("the slices of '{}' in the checkpoint {} do not cover it", key, prefix_);
  }
  return result;
}

std::vector<std::string_view> Checkpoint::content() const {
  std::vector<std::string_view> files{index_.view};
  for (const auto& [number, shard] : shards_) {
    files.push_back(shard.view);
  }
  return files;
}

}  // namespace kiln::tf
