#pragma once

#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "front/front.h"
#include "kiln/options.h"
#include "kiln/quantize.h"
#include "serve/serve.h"

namespace kiln::cli {

constexpr int kSuccess = 0;
/// The model or an input was refused, or the run or check failed.
constexpr int kFailure = 1;
constexpr int kWrongUsage = 2;

/// The command line, checked as far as that needs no file.
struct Arguments {
  /// Returns the exit status.
  int (*command)(const Arguments&) = nullptr;
  std::string model;
  /// What a command without a model takes in its place.
  std::string word;
  /// Without the bindings and the tuning.
  Options options;
  /// Each as NAME=VALUE.
  std::vector<std::string> bindings;
  /// The file that --tuning names.
  std::optional<std::string> tuning;

  /// A .npz or JSON file for each run.
  std::vector<std::string> archives;
  /// Each as [NAME=]FILE.
  std::vector<std::string> files;
  PixelOptions pixels;

  /// The file that --save, --svg or -o names.
  std::string destination;
  std::string labels;
  std::optional<int> top;
  bool json = false;
  bool nodes = false;
  std::optional<int> runs;
  int seconds = 60;
  /// Without the samples, which `samples` names.
  QuantizeOptions quantizing;
  std::string samples;
  /// The file that --report names.
  std::string page;
  std::string expect;
  double tolerance = 5e-4;

  /// What the flags of `serve` alone say.
  serve::Settings serving;
};

/// The arguments, or else the exit status once it has printed help or what is wrong with them.
std::variant<Arguments, int> parse_arguments(int count, const char* const* words);

}  // namespace kiln::cli
