#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "kiln/array.h"
#include "support/system/file.h"

namespace kiln::tf {

namespace proto {
class BundleEntry;
}

/// A block of a tensor. A length of -1 stands for the whole axis.
struct TensorBlock {
  std::vector<int64_t> starts;
  std::vector<int64_t> lengths;
};

/// The files PREFIX.index and PREFIX.data-N-of-M. A file that is missing or damaged is an Error
/// only once something is read from it, so that a model can be inspected without its weights.
class Checkpoint {
 public:
  explicit Checkpoint(std::string prefix);

  bool has_index() const { return !index_.view.empty(); }

  /// A tensor, or one block of it, with its checksum verified.
  Array read(const std::string& key, const std::optional<TensorBlock>& block = {}) const;

  /// The bytes of each file that there is.
  std::vector<std::string_view> content() const;

 private:
  void read_index();
  std::string shard_path(int shard) const;
  proto::BundleEntry find(const std::string& key) const;
  std::string_view stored_bytes(const proto::BundleEntry& entry, const std::string& key) const;
  void verify(uint32_t crc, const proto::BundleEntry& entry, const std::string& key) const;
  /// The elements of an entry that has data of its own.
  Array read_piece(const proto::BundleEntry& entry, const std::string& key) const;

  std::string prefix_;
  Bytes index_;
  /// Why the index could not be read, if it could not.
  std::string index_error_;
  std::map<std::string, std::string> entries_;
  int shard_count_ = 0;
  std::map<int, Bytes> shards_;
  std::map<int, std::string> shard_errors_;
};

}  // namespace kiln::tf
