#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

namespace kiln::tflite {

namespace wire {
struct Operator;
}

/// Numbered as in the file.
enum class Activation : uint8_t { None, Relu, ReluN1To1, Relu6, Tanh, SignBit };

/// The options of all builtin ops in one record. Each op reads the few that it has, and those that
/// the file leaves out keep these values.
struct Options {
  Activation activation = Activation::None;

  // Windows, as depth, height and width. Two-dimensional ops use the last two.
  bool valid_padding = false;
  std::array<int32_t, 3> window{};
  std::array<int32_t, 3> strides{};
  std::array<int32_t, 3> dilations{1, 1, 1};

  // Products.
  bool transpose_a = false;
  bool transpose_b = false;
  bool shuffled_weights = false;
  /// Whether a hybrid kernel quantises its input with a zero point.
  bool asymmetric = false;
  /// Whether 16-bit activations accumulate in 32 bits.
  bool narrow_accumulator = false;
  /// Whether a 16-bit sum may shift instead of multiply, where all its scales are powers of two.
  bool power_of_two = false;

  // Recurrent layers.
  bool time_major = false;
  bool merge_outputs = false;
  bool basic_cell = false;
  float cell_clip = 0;
  float projection_clip = 0;
  int32_t rank = 0;

  // Axes and shapes.
  int32_t axis = 0;
  int32_t batch_axis = 0;
  int32_t block = 0;
  bool keep_dims = false;
  bool exclusive = false;
  bool reverse = false;
  bool align_corners = false;
  bool half_pixel = false;
  bool end_is_offset = false;
  /// Begin, end, ellipsis, new axis and shrink axis.
  std::array<int32_t, 5> masks{};
  /// A new shape, or the axes to squeeze.
  std::span<const int32_t> integers;
  /// A kind of mirror padding, or of combining.
  int32_t mode = 0;

  // Coefficients.
  float alpha = 0;
  float beta = 0;
  float bias = 0;
  int32_t radius = 0;
  bool approximate = false;
  float lowest = 0;
  float highest = 0;
  int32_t bits = 0;
  bool narrow_range = false;
  std::span<const float> boundaries;
  std::array<int64_t, 2> seeds{};

  // StableHLO.
  /// Lists of 64-bit integers at any alignment, by their names in StableHLO.
  std::vector<std::pair<std::string_view, std::string_view>> lists;
  int64_t index_vector_axis = 0;

  // Variables and control flow.
  std::string_view container;
  std::string_view variable;
  int32_t table = 0;
  /// Those that the op calls: the condition and the body, or the two branches, or just one.
  std::vector<int32_t> subgraphs;
};

/// The operator must be part of a verified file, which the result views.
Options read_options(const wire::Operator& source);

}  // namespace kiln::tflite
