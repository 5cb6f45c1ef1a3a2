#include "tools/inputs/sound.h"

#include <algorithm>
#include <cmath>

#include "media/sound.h"
#include "support/error.h"
#include "support/integers.h"
#include "support/system/shell.h"

namespace kiln {
namespace {

struct Layout {
  std::vector<int64_t> shape;
  /// Whether each channel's samples lie together, instead of each moment's.
  bool is_planar = false;
};

media::Sound decode(std::string_view bytes, const std::string& path) {
  try {
    return media::decode_sound(bytes);
  } catch (const Error& error) {
    fail("cannot read the sound '{}': {}", path, error.what());
  }
}

/// Each way to give one axis the length, another the channels, and all others 1.
std::vector<Layout> find_layouts(std::vector<int64_t> pattern, int64_t length, int64_t channels) {
  // An open first axis is the batch, unless the length has no other place.
  if (pattern.size() > 1 && pattern[0] < 0 &&
      std::any_of(
          pattern.begin() + 1, pattern.end(),
          [&](int64_t extent) { return extent < 0 || extent == length; })) {
    pattern[0] = 1;
  }
  const auto fits = [](int64_t extent, int64_t wanted) { return wanted < 0 || extent == wanted; };
  std::vector<Layout> layouts;
  for (size_t time = 0; time < pattern.size(); ++time) {
    for (size_t channel = 0; channel < pattern.size(); ++channel) {
      // One channel needs no axis.
      if ((channel == time) != (channels == 1)) {
        continue;
      }
      std::vector<int64_t> shape(pattern.size(), 1);
      shape[channel] = channels;
      shape[time] = length;
      if (std::ranges::equal(shape, pattern, fits)) {
        layouts.push_back({shape, channel < time});
      }
    }
  }
  return layouts;
}

Layout choose_layout(const Array& samples, const std::string& path, const TensorInfo& input,
                     const TensorMetadata& metadata) {
  const int64_t length = samples.shape()[0];
  const int64_t channels = samples.shape()[1];
  const std::vector<int64_t> pattern = input.shape.value_or(std::vector<int64_t>{-1, -1, -1});
  std::vector<Layout> layouts = find_layouts(pattern, length, channels);
  if (layouts.empty() && metadata.channels > 1) {
    // TFLite's audio tasks interleave the channels along one axis.
    layouts = find_layouts(pattern, samples.size(), 1);
  }
  if (layouts.empty()) {
    fail(
        "'{}' has {} channel(s) of {} samples, which do not fit the input '{}' {}\n"
        "hint: cut, pad or mix it down as the model's training data was",
        path, channels, length, input.name, input.type_string());
  }
  if (layouts.size() > 1) {
    std::string options;
    for (const Layout& layout : layouts) {
      const std::string list = list_string(layout.shape);
      options += fmt::format("{}--shape {}", options.empty() ? "" : " or ",
                             shell_word(input.name + "=" + list.substr(1, list.size() - 2)));
    }
    fail("the input '{}' is {}, which does not say where the samples of '{}' go\nhint: give {}",
         input.name, input.type_string(), path, options);
  }
  return layouts.front();
}

void check_metadata(const media::Sound& sound, const std::string& path,
                    const TensorMetadata& metadata) {
  if (metadata.sample_rate != 0 && metadata.sample_rate != sound.sample_rate) {
    fail(
        "'{}' has a sample rate of {} Hz, but the model's metadata asks for {} Hz\n"
        "hint: resample it first",
        path, sound.sample_rate, metadata.sample_rate);
  }
  if (metadata.channels != 0 && metadata.channels != sound.samples.shape()[1]) {
    fail("'{}' has {} channel(s), but the model's metadata asks for {}", path,
         sound.samples.shape()[1], metadata.channels);
  }
}

}  // namespace

Array sound_to_input(std::string_view bytes, const std::string& path, const TensorInfo& input,
                     const TensorMetadata& metadata, TakeNote note) {
  const DType dtype = input.quantization ? DType::Float32 : input.dtype.value_or(DType::Float32);
  if (!is_float(dtype) && dtype != DType::Int16) {
    fail("the input '{}' is {}, which does not take a sound; expected floats, int16 or a scale",
         input.name, input.type_string());
  }
  const media::Sound sound = decode(bytes, path);
  check_metadata(sound, path, metadata);
  const Layout layout = choose_layout(sound.samples, path, input, metadata);
  if (metadata.sample_rate == 0) {
    note(fmt::format("'{}' goes in at its own {} Hz; the model does not say what it expects", path,
                     sound.sample_rate));
  }

  const int64_t length = sound.samples.shape()[0];
  const int64_t channels = sound.samples.shape()[1];
  const std::span<const float> samples = sound.samples.values<float>();
  Array result(dtype, layout.shape);
  for (int64_t i = 0; i < result.size(); ++i) {
    result.set_double(layout.is_planar ? (i % channels * length) + (i / channels) : i,
                      is_float(dtype) ? samples[i] : std::round(samples[i] * 32768));
  }
  return result;
}

}  // namespace kiln
