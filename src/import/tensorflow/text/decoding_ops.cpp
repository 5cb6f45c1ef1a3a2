// Strings that are files, lines of CSV, Base64 or the bytes of numbers.

#include <algorithm>

#include "compose/ops/slicing.h"
#include "compose/text/calls.h"
#include "import/tensorflow/ops/op_table.h"
#include "runtime/images/settings.h"

namespace kiln::tf {
namespace {

constexpr DType kIndex = DType::Int64;

Value encode_base64(Builder& b, const SourceNode& node) {
  return map_strings(b, Routine::EncodeBase64, DType::String, {node.input(0)},
                     {node.flag("pad", false) ? 1 : 0});
}

Value decode_base64(Builder& b, const SourceNode& node) {
  return map_strings(b, Routine::DecodeBase64, DType::String, {node.input(0)});
}

Values decode_csv(Builder& b, const SourceNode& node) {
  const std::string delimiter = node.text("field_delim", ",");
  const std::vector<int64_t> selected = node.integers("select_cols");
  const Values defaults = node.inputs(1, node.input_count() - 1);
  if (delimiter.size() != 1 || defaults.empty() ||
      (!selected.empty() && selected.size() != defaults.size())) {
    fail("expected a delimiter of one byte, and a default for each column");
  }
  op::RuntimeCall call{
      Routine::DecodeCsv,
      {delimiter[0], node.flag("use_quote_delim", true) ? 1 : 0, selected.empty() ? 0 : 1}};
  Values inputs{require_strings(node.input(0)), text_constant(b, node.text("na_value", ""))};
  for (int64_t i = 0; i < std::ssize(defaults); ++i) {
    const DType dtype = defaults[i].dtype();
    if (size_of(dtype) < 4 || is_unsigned_integer(dtype) || dtype == DType::Complex64) {
      fail("a column cannot hold {}", name_of(dtype));
    }
    call.settings.insert(call.settings.end(),
                         {selected.empty() ? i : selected[i], static_cast<int64_t>(dtype)});
    call.results.push_back({dtype, node.input(0).shape()});
    inputs.push_back(defaults[i]);
  }
  return b.call(std::move(call), std::move(inputs));
}

/// Every string has `width` bytes, or is cut or padded to that.
Value decode_bytes(Builder& b, const SourceNode& node, const Dim& width, bool is_padded) {
  const Value x = require_strings(node.input(0));
  const DType dtype = node.dtype("out_type");
  const int64_t size = size_of(dtype);
  const Dim count = floor_div(width, size);
  b.require_equal(count * size, width, "the bytes of a string and of the whole numbers in it");
  const int64_t part = dtype == DType::Complex64 ? size / 2 : size;
  Value bytes = b.call({Routine::ToBytes,
                        {is_padded ? 1 : 0},
                        {{DType::UInt8, joined(x.shape(), {count * (size / part), part})}}},
                       {x})[0];
  bytes = node.flag("little_endian", true) ? bytes : b.reverse(bytes, {-1});
  bytes = b.reshape(bytes, joined(x.shape(), size > 1 ? Shape{count, size} : Shape{count}));
  return dtype == DType::Bool ? b.cast(bytes, dtype) : b.bitcast(bytes, dtype);
}

Value decode_raw(Builder& b, const SourceNode& node) {
  const Value lengths = map_strings(b, Routine::Length, kIndex, {node.input(0)}, {0});
  const Value first = b.slice_axis(b.pad(flatten(b, lengths), {0}, {1}), 0, 0, 1);
  return decode_bytes(b, node, b.to_dim(first, {.lower = 0}), false);
}

Value decode_padded_raw(Builder& b, const SourceNode& node) {
  return decode_bytes(b, node, b.to_dim(node.input(1), {.lower = 1}), true);
}

Values decode_wav(Builder& b, const SourceNode& node) {
  const Value file = require_one_string(b, node.input(0), "the file");
  const Value sizes = measure(b, Routine::DecodeWav, 3, {file});
  const auto extent = [&](std::string_view attribute, int index, int64_t least) {
    const int64_t wanted = node.integer(attribute, -1);
    return wanted >= least ? Dim(wanted)
                           : b.to_dim(b.slice_axis(sizes, 0, index, 1), {.lower = least});
  };
  const Shape shape{extent("desired_samples", 0, 0), extent("desired_channels", 1, 1)};
  return {b.call({Routine::DecodeWav, {}, {{DType::Float32, shape}}},
                 {file, b.from_dim(shape[1], kIndex)})[0],
          b.cast(b.reshape(b.slice_axis(sizes, 0, 2, 1), {}), DType::Int32)};
}

std::vector<int64_t> image_settings(const SourceNode& node, int64_t channels, int64_t animation) {
  const DType dtype = node.dtype("dtype", DType::UInt8);
  const int64_t ratio = node.integer("ratio", 1);
  if (channels < 0 || channels > 4 || (ratio != 1 && ratio != 2 && ratio != 4 && ratio != 8) ||
      (dtype != DType::UInt8 && dtype != DType::UInt16 && dtype != DType::Float32)) {
    fail("expected up to 4 channels of uint8, uint16 or float32, and a ratio of 1, 2, 4 or 8");
  }
  return {channels,
          size_of(dtype),
          animation,
          ratio,
          node.text("dct_method", "") == "INTEGER_ACCURATE" ? 1 : 0,
          node.flag("fancy_upscaling", true) ? 1 : 0};
}

/// As in TensorFlow, each of the ops takes a file of any of the formats.
template <int64_t kAnimation>
Value decode_image(Builder& b, const SourceNode& node) {
  const bool has_frames = kAnimation == KILN_GIF_ALL_FRAMES;
  const int64_t channels = has_frames ? 3 : node.integer("channels", 0);
  const std::vector<int64_t> settings = image_settings(node, channels, kAnimation);
  Values inputs{require_one_string(b, node.input(0), "the file")};
  if (node.input_count() > 1) {
    inputs.push_back(b.require_shape(b.cast(node.input(1), kIndex), {4}, "the window"));
  }
  Shape shape = b.to_dims(measure(b, Routine::DecodeImage, 4, inputs, settings), {1, INT32_MAX});
  shape.back() = channels > 0 ? channels : shape.back();
  shape.erase(shape.begin(), shape.begin() + (has_frames ? 0 : 1));
  return b.call({Routine::DecodeImage, settings, {{node.dtype("dtype", DType::UInt8), shape}}},
                inputs)[0];
}

Value decode_any_image(Builder& b, const SourceNode& node) {
  return node.flag("expand_animations", true) ? decode_image<KILN_GIF_REFUSED>(b, node)
                                              : decode_image<KILN_GIF_FIRST_FRAME>(b, node);
}

Value extract_jpeg_shape(Builder& b, const SourceNode& node) {
  std::vector<int64_t> settings = image_settings(node, 0, KILN_GIF_REFUSED);
  settings[KILN_IMAGE_CHANNELS] = -1;
  const Value file = require_one_string(b, node.input(0), "the file");
  const Value sizes = measure(b, Routine::DecodeImage, 4, {file}, settings);
  return b.cast(b.slice_axis(sizes, 0, 1, 3), node.dtype("output_type", DType::Int32));
}

}  // namespace

OpRows decoding_ops() {
  return {
      {"DecodeAndCropJpeg", decode_image<KILN_GIF_STILL>},
      {"DecodeBase64", decode_base64},
      {"DecodeBmp", decode_image<KILN_GIF_STILL>},
      {"DecodeCSV", decode_csv, "output*OUT_TYPE"},
      {"DecodeGif", decode_image<KILN_GIF_ALL_FRAMES>},
      {"DecodeImage", decode_any_image},
      {"DecodeJpeg", decode_image<KILN_GIF_STILL>},
      {"DecodePaddedRaw", decode_padded_raw},
      {"DecodePng", decode_image<KILN_GIF_STILL>},
      {"DecodeRaw", decode_raw},
      {"DecodeWav", decode_wav, "audio sample_rate"},
      {"EncodeBase64", encode_base64},
      {"ExtractJpegShape", extract_jpeg_shape},
  };
}

}  // namespace kiln::tf
