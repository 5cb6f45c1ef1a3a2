#include "import/tensorflow/ops/spatial_layout.h"

#include <algorithm>

#include "support/integers.h"

namespace kiln::tf {
namespace {

bool has_channels_first(const std::string& format) {
  if (format == "NCHW" || format == "NCDHW" || format == "CHANNELS_FIRST") {
    return true;
  }
  if (format != "NHWC" && format != "NDHWC" && format != "CHANNELS_LAST") {
    fail("the data format '{}' is not supported", format);
  }
  return false;
}

}  // namespace

SpatialLayout::SpatialLayout(const SourceNode& node)
    : node_(node), channels_first_(has_channels_first(node.text("data_format", "NHWC"))) {}

Value SpatialLayout::to_channels_last(Builder& b, Value x) const {
  return b.move_axis(x, channel_axis(), -1);
}

Shape SpatialLayout::to_channels_last(Shape shape) const {
  if (channels_first_ && shape.size() > 2) {
    std::rotate(shape.begin() + 1, shape.begin() + 2, shape.end());
  }
  return shape;
}

Value SpatialLayout::from_channels_last(Builder& b, Value x) const {
  return b.move_axis(x, -1, channel_axis());
}

std::vector<int64_t> SpatialLayout::drop_batch_and_channels(std::vector<int64_t> list, int width,
                                                            int64_t neutral,
                                                            std::string_view what) const {
  const std::string given = list_string(list);
  const auto dropped = std::ptrdiff_t{2} * width;
  if (std::ssize(list) <= dropped) {
    fail("{} must cover every axis, but are {}", what, given);
  }
  if (!channels_first_) {
    std::rotate(list.begin(), list.end() - width, list.end());
  }
  if (std::count(list.begin(), list.begin() + dropped, neutral) != dropped) {
    fail("{} must be {} for the batch and the channels, but are {}", what, neutral, given);
  }
  return {list.begin() + dropped, list.end()};
}

std::vector<int64_t> SpatialLayout::spatial(const std::vector<int64_t>& list,
                                            std::string_view what) const {
  return drop_batch_and_channels(list, 1, 1, what);
}

WindowSpec SpatialLayout::window(std::vector<int64_t> sizes, std::vector<int64_t> strides) const {
  WindowSpec spec{.sizes = std::move(sizes), .strides = std::move(strides)};
  const std::vector<int64_t> dilations = node_.integers("dilations", node_.integers("rates"));
  if (!dilations.empty()) {
    spec.dilations = spatial(dilations, "the dilations");
  }
  const std::string padding = node_.text("padding");
  if (padding == "SAME") {
    spec.padding = Padding::Same;
  } else if (padding == "EXPLICIT") {
    spec.padding = Padding::Explicit;
    spec.amounts =
        drop_batch_and_channels(node_.integers("explicit_paddings"), 2, 0, "the paddings");
  } else if (padding != "VALID") {
    fail("the padding must be SAME, VALID or EXPLICIT, not '{}'", padding);
  }
  return spec;
}

WindowSpec SpatialLayout::window(std::vector<int64_t> sizes) const {
  return window(std::move(sizes), spatial(node_.integers("strides"), "the strides"));
}

PadMode mirror_mode(const SourceNode& node) {
  const std::string mode = node.text("mode");
  if (mode != "REFLECT" && mode != "SYMMETRIC") {
    fail("the mode must be REFLECT or SYMMETRIC, not '{}'", mode);
  }
  return mode == "REFLECT" ? PadMode::Reflect : PadMode::Symmetric;
}

}  // namespace kiln::tf
