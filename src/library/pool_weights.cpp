#include "library/pool_weights.h"

#include <algorithm>
#include <string_view>
#include <unordered_map>

namespace kiln {
namespace {

class Pool {
 public:
  int64_t size() const { return size_; }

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
      weights[i]->place = place_of(weights[i]->content, end - weights[i]->place);
    }
  }

 private:
  struct Range {
    int64_t start = 0;
    int64_t bytes = 0;
  };

  /// A place for `content` and the padding that makes it `bytes` long.
  int64_t place_of(const Array& content, int64_t bytes) {
    Range& range = ranges_[{reinterpret_cast<const char*>(content.data()), content.byte_size()}];
    if (range.bytes < bytes) {
      range = {size_, bytes};
      size_ += bytes;
    }
    return range.start;
  }

  std::unordered_map<std::string_view, Range> ranges_;
  int64_t size_ = 0;
};

}  // namespace

int64_t pool_weights(std::vector<Level>& levels) {
  if (levels.size() == 1 && levels[0].plans.size() == 1) {
    return levels[0].plans[0].weight_bytes;  // Spares a pass over all the weights.
  }
  Pool pool;
  for (Level& level : levels) {
    for (plan::Plan& plan : level.plans) {
      pool.add(plan);
    }
  }
  return pool.size();
}

}  // namespace kiln
