#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "kiln/model.h"
#include "kiln/named_arrays.h"

namespace kiln {

enum class Scheme : uint8_t {
  /// Activations and weights of 8 bits, the weights with a scale for each output. Needs samples.
  Int8,
  /// The same with activations of 16 bits.
  Int16x8,
  /// Weights of 8 bits. Activations are floats, which each layer rounds as it runs.
  Dynamic,
  /// Weights of 16 bits.
  Float16,
  /// As Dynamic, but dense layers have weights of 4 bits with a scale for each 32.
  Int4,
};

constexpr std::array kSchemes{Scheme::Int8, Scheme::Int16x8, Scheme::Dynamic, Scheme::Float16,
                              Scheme::Int4};

/// The inputs of one run. An array may leave out a first axis of 1, and its name if it is alone.
struct Sample {
  /// Stands for it in messages, as in "'photos/cat.jpg'".
  std::string label;
  NamedArrays inputs;
};

struct Samples {
  /// Stands for them all in messages.
  std::string label;
  /// Gives each once, and then nothing. For a model with state they are steps of one sequence.
  std::function<std::optional<Sample>()> next;
};

struct QuantizeOptions {
  /// By default Int8 with samples, and Dynamic without.
  std::optional<Scheme> scheme;
  std::optional<Samples> samples;
  /// Bounds each output's root-mean-square error, as a share of its peak. Needs samples.
  std::optional<double> max_error;
  /// Whether the layers that would pass that bound take integers of 16 bits, and not floats.
  bool widens_to_int16 = false;
  /// Whether the file's inputs and outputs are integers too.
  bool has_integer_ports = false;
  /// Fills in `QuantizedLayer::error` even without a bound. Needs samples.
  bool measures_layers = false;
  /// Is told of each stage as it begins, as in "Measuring ranges".
  std::function<void(std::string_view)> announce;
};

struct QuantizedOutput {
  std::string name;
  /// As `max_error` has it, on samples that calibration did not use.
  double error = 0;
  /// For the scores of classes, the share of those samples whose top class has not changed.
  std::optional<double> agreement;
};

/// An op of the file that computes.
struct QuantizedLayer {
  std::string name;
  std::string op;
  /// "int8", "int16", "dynamic" or "float32".
  std::string arithmetic;
  /// "int4", "int8", "float16" or "float32". Empty if it has none.
  std::string weights;
  /// Whether the bound on the error has made either wider than the scheme would.
  bool is_kept_wide = false;
  /// An estimate of the outputs' error if the scheme were applied to this op alone.
  std::optional<double> error;
};

struct QuantizeReport {
  Scheme scheme = Scheme::Int8;
  int64_t bytes_before = 0;
  int64_t bytes_after = 0;
  /// For one run on this machine.
  double seconds_before = 0;
  double seconds_after = 0;
  int64_t calibration_samples = 0;
  int64_t judging_samples = 0;
  /// Empty without samples.
  std::vector<QuantizedOutput> outputs;
  std::vector<QuantizedLayer> layers;
  std::vector<std::string> notes;
};

/// Writes a float model to `path` as a quantised TFLite file. Throws Error, and then writes
/// nothing, for what `convert` refuses, for samples that do not suit, and if the bound cannot be
/// met.
QuantizeReport quantize(const Model& model, const std::string& path,
                        const QuantizeOptions& options = {});

/// "int8", "16x8", "dynamic", "float16" or "int4".
std::string_view name_of(Scheme scheme);

/// A page that needs no other file, with a chart of the error by layer.
std::string to_html(const QuantizeReport& report, std::string_view title);

}  // namespace kiln
