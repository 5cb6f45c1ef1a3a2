#pragma once

// The three ways in which files say whose each array of weights is.

#include <map>
#include <string>
#include <variant>
#include <vector>

#include "import/keras/file/hdf5_file.h"
#include "kiln/named_arrays.h"

namespace kiln::keras {

/// An .h5 file: a list for each of the outermost model's layers that has weights. All the trained
/// ones of a layer and of those within it come before the others.
struct WeightsByLayer {
  std::vector<std::pair<std::string, NamedArrays>> layers;
};

/// A .keras file: lists under paths such as "layers/dense_1", which count the layers of each class.
struct WeightsByPath {
  std::map<std::string, std::vector<Array>> lists;
  /// What a lookup layer has by name instead, under the same paths.
  std::map<std::string, std::map<std::string, Array>> named;
};

/// TensorFlow.js: names such as "dense/kernel", in the order of an .h5 file within each layer.
struct WeightsByName {
  NamedArrays weights;
};

using StoredWeights = std::variant<WeightsByLayer, WeightsByPath, WeightsByName>;

StoredWeights weights_in(const Hdf5File& file, const std::string& name);

/// Adds a file such as "assets/layers/string_lookup/vocabulary.txt", as one string.
void add_vocabulary(StoredWeights& weights, std::string_view path, std::string_view text);

/// For arrays that have only names, which may be the paths of a .keras file.
StoredWeights weights_named(NamedArrays weights);

/// Whether a file has the form of what `save_weights` writes.
bool holds_weights(const Hdf5File& file);

}  // namespace kiln::keras
