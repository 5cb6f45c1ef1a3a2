#include "library/pool_weights.h"

#include <algorithm>
#include <string_view>
#include <unordered_map>

#include "support/hash.h"
#include "support/system/rope.h"

namespace kiln {
namespace {

/// Each lent array costs a file in the cache and a mapping.
constexpr size_t kLeastLentBytes = 64 << 10;

class Pool {
 public:
  Pool(Contents& contents, bool borrows) : contents_(contents), borrows_(borrows) {}

  void add(plan::Plan& plan) {
    std::vector<plan::Buffer*> weights;
    for (plan::Buffer& buffer : plan.buffers) {
      if (buffer.kind == plan::Buffer::Kind::Weights && buffer.place >= 0) {
        weights.push_back(&buffer);
      }
    }
    std::ranges::sort(weights, {}, &plan::Buffer::place);
    for (size_t i = 0; i < weights.size(); ++i) {
      const int64_t end = i + 1 < weights.size() ? weights[i + 1]->place : plan.weight_bytes;
      plan::Buffer& buffer = *weights[i];
      buffer.is_lent = borrows_ && buffer.content.byte_size() >= kLeastLentBytes;
      buffer.place =
          buffer.is_lent ? number_of(buffer.content) : place_of(buffer.content, end - buffer.place);
    }
  }

 private:
  struct Range {
    int64_t start = 0;
    int64_t bytes = 0;
  };

  /// A place for `content` and the padding that makes it `bytes` long.
  int64_t place_of(const Array& content, int64_t bytes) {
    Range& range = ranges_[bytes_of(content).view];
    if (range.bytes < bytes) {
      range = {contents_.weight_bytes, bytes};
      contents_.weight_bytes += bytes;
    }
    return range.start;
  }

  int64_t number_of(const Array& content) {
    const auto [entry, is_new] =
        numbers_.try_emplace(hash_of(bytes_of(content).view), std::ssize(numbers_));
    if (is_new) {
      contents_.lent_weights.push_back({entry->first, content});
    }
    return entry->second;
  }

  Contents& contents_;
  bool borrows_;
  std::unordered_map<std::string_view, Range> ranges_;
  std::unordered_map<std::string, int64_t> numbers_;
};

}  // namespace

void pool_weights(Contents& contents, bool borrows) {
  if (contents.levels.size() == 1 && !contents.has_several_signatures() && !borrows) {
    contents.weight_bytes = contents.signatures()[0].weight_bytes;  // Spares a pass over them all.
    return;
  }
  Pool pool(contents, borrows);
  for (Level& level : contents.levels) {
    for (plan::Plan& plan : level.plans) {
      pool.add(plan);
    }
  }
}

}  // namespace kiln
