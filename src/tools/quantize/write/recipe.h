#pragma once

#include <map>
#include <vector>

#include "kiln/quantize.h"
#include "tools/quantize/calibrate/calibrate.h"
#include "tools/quantize/write/encoding.h"
#include "tools/quantize/write/round_weights.h"

namespace kiln::quantizer {

bool has_integer_activations(Scheme scheme);

/// How a layer's weights are held, from the narrowest on.
enum class Storage : uint8_t { Int4, Int8, Float16, Float32 };

/// What one quantised file is made by.
struct Recipe {
  /// The least width of each group.
  std::vector<Width> groups;
  /// By step. They matter only for layers.
  std::vector<Storage> weights;
  /// Whether a layer on floats rounds its input to 8 bits as it runs.
  std::vector<bool> rounds_input;
  /// Of the signatures' inputs and outputs.
  Width ports = Width::Float;
  /// Of tables that are gathered from, and of other large constants.
  Storage tables = Storage::Int8;

  /// Whether a step of that width multiplies integers, although it takes and gives floats.
  bool is_dynamic(size_t place, Width width) const {
    return width == Width::Float && (weights[place] == Storage::Int4 ||
                                     (weights[place] == Storage::Int8 && rounds_input[place]));
  }
};

/// What follows from a recipe.
struct Widths {
  /// A step computes in the widest of its groups that it has a kernel for.
  std::vector<Width> steps;
  /// A group is no narrower than the steps around it need.
  std::vector<Width> groups;
};

/// All that is known of a network, from which any recipe can be made.
class Ingredients {
 public:
  Ingredients(const Network& network, const Groups& groups, Calibration calibration)
      : network(network), groups(groups), calibration(std::move(calibration)) {}

  Recipe recipe_for(Scheme scheme, bool has_integer_ports) const;
  Widths widths_of(const Recipe& recipe) const;

  Encoding encoding_of(int group, Width width) const;
  /// For an operand of a step that computes, which may be a constant.
  Encoding operand_encoding(const Step& step, int tensor, Width width) const;
  /// In Int4 or Int8.
  const RoundedWeights& rounded(const Step& layer, Storage storage) const;
  /// Whether float16 reaches all of a constant's values.
  bool fits_float16(int constant) const;

  const Network& network;
  const Groups& groups;
  const Calibration calibration;

 private:
  Storage storage_for(const Step& layer, Scheme scheme) const;
  bool has_kernel(const Step& step, Width width) const;

  mutable std::map<std::pair<int, Storage>, RoundedWeights> rounded_;
};

}  // namespace kiln::quantizer
