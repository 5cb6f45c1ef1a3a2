#pragma once

#include "compose/ops/windows.h"
#include "import/tensorflow/file/source_node.h"

namespace kiln::tf {

/// Reads a node's `data_format`, and translates its tensors and attributes to channels-last order.
class SpatialLayout {
 public:
  explicit SpatialLayout(const SourceNode& node);

  int channel_axis() const { return channels_first_ ? 1 : -1; }
  Value to_channels_last(Builder& b, Value x) const;
  Shape to_channels_last(Shape shape) const;
  Value from_channels_last(Builder& b, Value x) const;

  /// The spatial entries of a list that has one for each axis. The other two must be 1.
  std::vector<int64_t> spatial(const std::vector<int64_t>& list, std::string_view what) const;

  /// A window of the spatial `sizes` and `strides`, with the node's dilations and padding.
  WindowSpec window(std::vector<int64_t> sizes, std::vector<int64_t> strides) const;
  /// The same with the node's `strides` attribute.
  WindowSpec window(std::vector<int64_t> sizes) const;

 private:
  /// Splits a list with `width` entries for each axis. The entries that it drops must be `neutral`.
  std::vector<int64_t> drop_batch_and_channels(std::vector<int64_t> list, int width,
                                               int64_t neutral, std::string_view what) const;

  const SourceNode& node_;
  bool channels_first_;
};

/// The node's `mode` attribute, which is REFLECT or SYMMETRIC.
PadMode mirror_mode(const SourceNode& node);

}  // namespace kiln::tf
