#pragma once

#include <random>
#include <vector>

#include "tools/quantize/network/layer.h"

namespace kiln::quantizer {

/// The means and covariances of what a layer's weights are multiplied by, from some of its windows.
/// Covariances are kept within blocks of the depth, so that time and memory grow only as it does.
class Moments {
 public:
  struct Block {
    int64_t group;
    int64_t first;
    int64_t size;
    /// Sums of the values less those of the first window, and the upper half of their products.
    std::vector<float> origin;
    std::vector<double> sums;
    std::vector<float> products;
  };

  Moments(const Layer& layer, int64_t windows_per_run);

  void add(const Layer& layer, const Step& step, const Array& input, const Array& output);

  int64_t count() const { return count_; }
  const std::vector<Block>& blocks() const { return blocks_; }
  double mean(const Block& block, int64_t i) const;
  /// For i <= j.
  double covariance(const Block& block, int64_t i, int64_t j) const;

 private:
  /// The window has the values of each group together.
  void add_window(const std::vector<float>& window, int64_t depth);

  int64_t windows_per_run_;
  int64_t count_ = 0;
  std::vector<Block> blocks_;
  std::minstd_rand generator_;
};

}  // namespace kiln::quantizer
