#include "tools/inputs/image.h"

#include <algorithm>
#include <cmath>

#include "media/image.h"
#include "media/orientation.h"
#include "support/error.h"

namespace kiln {
namespace {

/// Where an input's shape has the parts of an image. Other axes are 1.
struct Layout {
  std::vector<int64_t> shape;
  /// The width follows it.
  size_t height_axis = 0;
  std::optional<size_t> channel_axis;
};

Layout layout_of(const TensorInfo& input) {
  const std::vector<int64_t> shape = input.shape.value_or(std::vector<int64_t>{1, -1, -1, 3});
  const auto is_channels = [](int64_t extent) { return extent == 1 || extent == 3 || extent == 4; };
  const auto can_be_one = [](int64_t extent) { return extent == 1 || extent < 0; };
  const size_t rank = shape.size();
  if (rank == 3 || (rank == 4 && can_be_one(shape[0]))) {
    if (is_channels(shape[rank - 1])) {
      return {shape, rank - 3, rank - 1};
    }
    if (is_channels(shape[rank - 3])) {
      return {shape, rank - 2, rank - 3};
    }
    if (shape[rank - 1] < 0) {
      return {shape, rank - 3, rank - 1};
    }
    if (rank == 3 && can_be_one(shape[0])) {
      return {shape, 1};
    }
  }
  if (rank == 2 && !can_be_one(shape[0])) {
    return {shape, 0};
  }
  fail(
      "the input '{}' is {}, which does not take an image; expected a shape such as "
      "[1,height,width,3] or [1,3,height,width], with 1, 3 or 4 channels",
      input.name, input.type_string());
}

Array decode(std::string_view bytes, const std::string& path, const media::ImageRequest& request) {
  try {
    return media::turn_upright(media::decode_image(bytes, request));
  } catch (const InternalError&) {
    throw;
  } catch (const Error& error) {
    fail("cannot read the image '{}': {}", path, error.what());
  }
}

struct Tap {
  int64_t position;
  float weight;
};

std::vector<Tap> triangle_taps(int64_t position, int64_t extent, int64_t source_extent) {
  const double scale = static_cast<double>(source_extent) / static_cast<double>(extent);
  const double radius = std::max(scale, 1.0);
  const double center = ((static_cast<double>(position) + 0.5) * scale) - 0.5;
  const int64_t first = std::max<int64_t>(std::ceil(center - radius), 0);
  const int64_t last = std::min<int64_t>(std::floor(center + radius), source_extent - 1);
  std::vector<Tap> taps;
  float total = 0;
  for (int64_t tap = first; tap <= last; ++tap) {
    const auto weight = static_cast<float>(radius - std::abs(static_cast<double>(tap) - center));
    taps.push_back({tap, weight});
    total += weight;
  }
  for (Tap& tap : taps) {
    tap.weight /= total;
  }
  return taps;
}

/// Resizes one axis with a triangle filter, widened when shrinking so that every pixel counts, and
/// gives floats. An extent of -1 keeps the axis's own. (stb's resizer aborts on this filter.)
template <typename Pixel>
Array resize_axis(const Array& image, int axis, int64_t extent) {
  std::vector<int64_t> shape = image.shape();
  const int64_t source_extent = shape[axis];
  shape[axis] = extent < 0 ? source_extent : extent;
  Array result(DType::Float32, shape);
  if (shape[axis] == source_extent) {
    std::ranges::copy(image.values<Pixel>(), result.values<float>().begin());
    return result;
  }
  const int64_t outer = axis == 0 ? 1 : shape[0];
  const int64_t inner = axis == 0 ? shape[1] * shape[2] : shape[2];
  const std::span<const Pixel> from = image.values<Pixel>();
  const std::span<float> to = result.values<float>();
  for (int64_t position = 0; position < extent; ++position) {
    for (const auto [tap, weight] : triangle_taps(position, extent, source_extent)) {
      for (int64_t row = 0; row < outer; ++row) {
        const Pixel* source = from.data() + (((row * source_extent) + tap) * inner);
        float* target = to.data() + (((row * extent) + position) * inner);
        for (int64_t i = 0; i < inner; ++i) {
          target[i] += weight * source[i];
        }
      }
    }
  }
  return result;
}

Array resize(const Array& pixels, const Layout& layout) {
  const int64_t height = layout.shape[layout.height_axis];
  const Array rows = pixels.dtype() == DType::UInt16 ? resize_axis<uint16_t>(pixels, 0, height)
                                                     : resize_axis<uint8_t>(pixels, 0, height);
  return resize_axis<float>(rows, 1, layout.shape[layout.height_axis + 1]);
}

/// Numbers for the channels, and what to call them in messages.
struct ChannelValues {
  std::vector<float> values;
  std::string_view origin;
};

struct Normalization {
  ChannelValues mean;
  ChannelValues deviation;
};

std::optional<Normalization> choose_normalization(const TensorInfo& input,
                                                  const TensorMetadata& metadata,
                                                  const PixelOptions& given) {
  if (!given.mean.empty() || !given.deviation.empty()) {
    return Normalization{{given.mean, "--mean"}, {given.deviation, "--std"}};
  }
  // The metadata's numbers lead to real values, which integers without a scale cannot hold.
  const bool is_real = input.quantization || is_float(input.dtype.value_or(DType::Float32));
  if (given.raw || !is_real || (metadata.mean.empty() && metadata.deviation.empty())) {
    return std::nullopt;
  }
  return Normalization{{metadata.mean, "the mean in the model's metadata"},
                       {metadata.deviation, "the deviation in the model's metadata"}};
}

std::vector<float> for_each_channel(const ChannelValues& given, float absent, int64_t channels) {
  const auto& [values, origin] = given;
  if (values.size() > 1 && std::ssize(values) != channels) {
    fail("{} has {} values, but the input has {} channel(s)", origin, values.size(), channels);
  }
  return values.size() > 1 ? values : std::vector(channels, values.empty() ? absent : values[0]);
}

/// `step` is what stands for 1 on the scale from 0 to 255.
void normalize(Array& image, float step, const Normalization& normalization) {
  const int64_t channels = image.shape().back();
  const std::vector<float> mean = for_each_channel(normalization.mean, 0, channels);
  const std::vector<float> deviation = for_each_channel(normalization.deviation, 1, channels);
  if (std::ranges::count(deviation, 0.0F) > 0) {
    fail("{} must not be zero", normalization.deviation.origin);
  }
  const std::span<float> values = image.values<float>();
  for (size_t i = 0; i < values.size(); ++i) {
    values[i] = ((values[i] / step) - mean[i % channels]) / deviation[i % channels];
  }
}

/// Lays the pixels out as the input has them, adding `offset` to each.
Array arrange(const Array& image, Layout layout, DType dtype, double offset) {
  const int64_t channels = image.shape()[2];
  const int64_t area = image.size() / channels;
  std::ranges::fill(layout.shape, 1);
  layout.shape[layout.height_axis] = image.shape()[0];
  layout.shape[layout.height_axis + 1] = image.shape()[1];
  if (layout.channel_axis) {
    layout.shape[*layout.channel_axis] = channels;
  }
  const bool planar = layout.channel_axis < layout.height_axis;
  Array result(dtype, layout.shape);
  for (int64_t i = 0; i < image.size(); ++i) {
    const double value = image.double_at(i);
    result.set_double(planar ? (i % channels * area) + (i / channels) : i,
                      (is_float(dtype) ? value : std::round(value)) + offset);
  }
  return result;
}

void require_room(const Array& image, const std::string& path, const TensorInfo& input,
                  DType dtype) {
  const float highest = std::round(std::ranges::max(image.values<float>()));
  Array stored(dtype, {});
  stored.set_double(0, highest);
  if (is_float(dtype) ? std::isinf(stored.double_at(0)) : stored.double_at(0) != highest) {
    fail("the input '{}' has the type {}, which cannot hold the value {} in '{}'", input.name,
         name_of(dtype), highest, path);
  }
}

}  // namespace

Array image_to_input(std::string_view bytes, const std::string& path, const TensorInfo& input,
                     const TensorMetadata& metadata, const PixelOptions& given, TakeNote note) {
  const Layout layout = layout_of(input);
  const int64_t channels = layout.channel_axis ? layout.shape[*layout.channel_axis] : 1;
  const DType dtype = input.dtype.value_or(DType::Float32);
  const bool is_wide = size_of(dtype) > 1;
  const Array pixels =
      decode(bytes, path,
             {.channels = channels < 0 ? 3 : static_cast<int>(channels), .keeps_depth = is_wide});
  const bool is_deep = pixels.dtype() == DType::UInt16;
  Array image = resize(pixels, layout);

  const std::optional<Normalization> normalization = choose_normalization(input, metadata, given);
  if (given.raw && dtype == DType::Int8) {
    const Array stored = arrange(image, layout, DType::UInt8, 0);
    return Array::copy(dtype, stored.shape(), stored.data());
  }
  if (!normalization && !is_wide) {
    return arrange(image, layout, dtype, dtype == DType::Int8 ? -128 : 0);
  }
  if (given.raw || (is_deep && !normalization && is_integer(dtype) && !input.quantization)) {
    require_room(image, path, input, dtype);
    return arrange(image, layout, dtype, 0);
  }
  if (!normalization) {
    note(fmt::format(
        "pixels go in as 0 to 255; use --mean and --std if the model wants another range{}",
        is_deep ? ", or --raw-pixels for the file's 0 to 65535" : ""));
  }
  normalize(image, is_deep ? 257 : 1, normalization.value_or(Normalization()));
  return arrange(image, layout, input.quantization ? DType::Float32 : dtype, 0);
}

}  // namespace kiln
