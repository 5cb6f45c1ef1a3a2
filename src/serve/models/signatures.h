#pragma once

#include <map>
#include <string>
#include <vector>

#include "kiln/model.h"
#include "kiln/named_arrays.h"
#include "kiln_serving.pb.h"

namespace kiln::serve {

constexpr const char* kDefaultSignature = "serving_default";
constexpr const char* kPredictMethod = "tensorflow/serving/predict";
constexpr const char* kClassifyMethod = "tensorflow/serving/classify";
constexpr const char* kRegressMethod = "tensorflow/serving/regress";

/// One way in which clients may call a model.
struct Signature {
  /// Takes any shape that the ops accept, if the format is one that TensorFlow Serving reads.
  Model model;
  /// As declared: those that the model needs, and then those that it can do without.
  std::vector<TensorInfo> inputs;
  /// What stands in for a needed input that a client leaves out.
  std::map<std::string, Array> defaults;
  std::string method;
  /// Whether it changes state, in a graph of which TensorFlow would run only what the wanted
  /// outputs need.
  bool prunes_effects = false;

  /// Null if there is none.
  const TensorInfo* find_input(std::string_view name) const;

  /// The arrays in the order of `inputs`, with the defaults. Throws Error if one is missing or is
  /// no input: a session would cut the graph at any tensor that a client named.
  NamedArrays arrange(NamedArrays given) const;
};

struct Signatures {
  /// The model that they all come from.
  Model root;
  /// By the keys that clients use.
  std::map<std::string, Signature> by_key;
  /// A SavedModel's own, or else made from the inputs and outputs.
  proto::SignatureDefMap definitions;
};

/// Opens a model. Where the options choose a signature or outputs, that is the only one.
Signatures open_signatures(const std::string& path, const Options& options);

}  // namespace kiln::serve
