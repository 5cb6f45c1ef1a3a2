#include "tools/quantize/write/round_weights.h"

#include <algorithm>

#include "support/half.h"
#include "support/interrupt.h"

namespace kiln::quantizer {
namespace {

float largest_of(std::span<const float> weights) {
  float largest = 0;
  for (const float weight : weights) {
    largest = std::max(largest, std::abs(weight));
  }
  return largest;
}

/// Weights that were trained or stored with 8 bits or fewer keep their steps.
float byte_scale(std::span<const float> weights) {
  constexpr float kTolerance = 1e-3F;
  const float largest = largest_of(weights);
  for (int steps = INT8_MAX; steps > 0 && largest > 0; --steps) {
    const float scale = largest / static_cast<float>(steps);
    const auto is_on_step = [&](float weight) {
      return std::abs(std::remainder(weight / scale, 1.0F)) < kTolerance;
    };
    if (std::ranges::all_of(weights, is_on_step)) {
      return scale;
    }
  }
  return largest / INT8_MAX;
}

/// The scale with the least error, among those that both float16 and bfloat16 hold: the file has
/// the one, and XNNPACK takes the other.
float nibble_scale(std::span<const float> weights) {
  constexpr float kLeast = 0x1p-17F;
  constexpr float kMost = 0x1p15F;
  float best = kLeast;
  float least = INFINITY;
  for (int i = 0; i < 12; ++i) {
    const float wanted =
        std::clamp(largest_of(weights) / (6.5F + (0.3F * static_cast<float>(i))), kLeast, kMost);
    const float scale = bfloat16_to_float(float_to_bfloat16(wanted));
    float error = 0;
    for (const float weight : weights) {
      const float difference =
          weight - (scale * std::clamp(std::nearbyint(weight / scale), -8.0F, 7.0F));
      error += difference * difference;
    }
    best = error < least ? scale : best;
    least = std::min(least, error);
  }
  return best;
}

/// The covariances of a block as (U + 1) D (U + 1)', with U above the diagonal and D on it. An
/// error e in the weights then gives the output a variance of D |e (U + 1)|^2, term by term.
std::vector<double> factorize(const Moments& moments, const Moments::Block& block) {
  const int64_t size = block.size;
  std::vector<double> matrix(size * size);
  // Few windows show correlations that are not there.
  const double trust =
      static_cast<double>(moments.count()) / static_cast<double>(moments.count() + size);
  double trace = 0;
  for (int64_t i = 0; i < size; ++i) {
    trace += std::max(moments.covariance(block, i, i), 0.0);
  }
  constexpr double kDamping = 0.01;
  const double floor = std::max(kDamping * trace / static_cast<double>(size), 1e-30);
  for (int64_t i = 0; i < size; ++i) {
    matrix[(i * size) + i] = std::max(moments.covariance(block, i, i), 0.0) + floor;
    for (int64_t j = i + 1; j < size; ++j) {
      matrix[(i * size) + j] = trust * moments.covariance(block, i, j);
    }
  }
  std::vector<double> column(size);
  for (int64_t k = size - 1; k > 0; --k) {
    const double pivot = matrix[(k * size) + k] = std::max(matrix[(k * size) + k], floor);
    for (int64_t i = 0; i < k; ++i) {
      column[i] = matrix[(i * size) + k];
    }
    for (int64_t i = 0; i < k; ++i) {
      const double share = matrix[(i * size) + k] = column[i] / pivot;
      for (int64_t j = i; j < k; ++j) {
        matrix[(i * size) + j] -= share * column[j];
      }
    }
  }
  return matrix;
}

class Rounder {
 public:
  Rounder(const Layer& layer, int bits)
      : layer_(layer),
        block_size_(bits == 4 ? emit_tflite::kBlockSize : layer.depth()),
        highest_(bits == 4 ? 7 : INT8_MAX),
        lowest_(bits == 4 ? -8 : -INT8_MAX),
        result_{Array(DType::Int8, {std::ssize(layer.weights)}),
                {},
                std::vector<double>(layer.outputs)} {}

  RoundedWeights run(const Moments* moments, const std::vector<float>& least_scales) {
    std::vector<float> row(layer_.depth());
    for (int64_t output = 0; output < layer_.outputs; ++output) {
      for (int64_t place = 0; place < layer_.depth(); ++place) {
        row[place] = layer_.weights[layer_.index(output, place)];
      }
      for (int64_t first = 0; first < layer_.depth(); first += block_size_) {
        const std::span block = std::span(row).subspan(first, block_size_);
        result_.scales.push_back(highest_ == INT8_MAX
                                     ? std::max(byte_scale(block), least_scales[output])
                                     : nibble_scale(block));
      }
      for (int64_t place = 0; moments == nullptr && place < layer_.depth(); ++place) {
        store(output, place, row[place]);
      }
    }
    for (size_t i = 0; moments != nullptr && i < moments->blocks().size(); ++i) {
      stop_if_interrupted();
      round_block(*moments, moments->blocks()[i]);
    }
    return std::move(result_);
  }

 private:
  /// Gives the value that is stored.
  float store(int64_t output, int64_t place, float wanted) {
    const float scale = result_.scales[((output * layer_.depth()) + place) / block_size_];
    const float steps = std::clamp(std::nearbyint(wanted / scale), lowest_, highest_);
    result_.values.values<int8_t>()[layer_.index(output, place)] = static_cast<int8_t>(steps);
    return steps * scale;
  }

  void round_block(const Moments& moments, const Moments::Block& block) {
    const std::vector<double> exact = factorize(moments, block);
    const std::vector<float> factors(exact.begin(), exact.end());
    std::vector<float> owed(block.size);
    for (int64_t member = 0; member < layer_.group_outputs(); ++member) {
      const int64_t output = (block.group * layer_.group_outputs()) + member;
      std::ranges::fill(owed, 0);
      for (int64_t i = 0; i < block.size; ++i) {
        const float weight = layer_.weights[layer_.index(output, block.first + i)];
        const float error = weight - store(output, block.first + i, weight + owed[i]);
        const float* __restrict row = &factors[i * block.size];
        result_.corrections[output] += error * moments.mean(block, i);
        result_.noise += exact[(i * block.size) + i] * (error + owed[i]) * (error + owed[i]) /
                         static_cast<double>(layer_.outputs);
        for (int64_t j = i + 1; j < block.size; ++j) {
          owed[j] += error * row[j];
        }
      }
    }
  }

  const Layer& layer_;
  int64_t block_size_;
  float highest_;
  float lowest_;
  RoundedWeights result_;
};

}  // namespace

RoundedWeights round_weights(const Layer& layer, int bits, const Moments* moments,
                             const std::vector<float>& least_scales) {
  return Rounder(layer, bits).run(moments, least_scales);
}

}  // namespace kiln::quantizer
