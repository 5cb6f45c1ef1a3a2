#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "model/cache.h"

namespace kiln {

/// The packed weights that the programs of one file borrow, by a hash of their bytes. Equal ones
/// lie in memory once, for as long as a program holds them. Those in the cache are mapped from it,
/// so that processes share them too. Any thread may use it.
class WeightPool {
 public:
  /// Nothing if no program holds them, and the cache does not.
  std::optional<Bytes> find(const std::string& name, const Cache& cache);

  /// Bytes equal to `content`, aligned to 64. They are in `cache` afterwards, if there is one.
  Bytes add(const std::string& name, const Bytes& content, const Cache* cache);

 private:
  std::optional<Bytes> find_held(const std::string& name);
  Bytes hold(const std::string& name, Bytes content);

  std::mutex mutex_;
  std::map<std::string, std::weak_ptr<const Bytes>> held_;
};

}  // namespace kiln
