#include "import/keras/file/stored_weights.h"

#include <algorithm>

#include "support/error.h"
#include "support/numbers.h"
#include "support/strings.h"

namespace kiln::keras {
namespace {

constexpr std::string_view kVariables = "/vars/";

/// A list that was too long for one attribute continues in those with a number after the key.
std::vector<std::string> names_in(const Hdf5File& file, const std::string& group,
                                  const std::string& key) {
  if (const auto whole = file.texts.find({group, key}); whole != file.texts.end()) {
    return whole->second;
  }
  std::vector<std::string> names;
  for (int number = 0;; ++number) {
    const auto part = file.texts.find({group, key + std::to_string(number)});
    if (part == file.texts.end()) {
      return names;
    }
    names.insert(names.end(), part->second.begin(), part->second.end());
  }
}

std::string joined(const std::string& group, const std::string& name) {
  return group.empty() ? name : group + "/" + name;
}

WeightsByLayer by_layer(const Hdf5File& file, const std::string& root, const std::string& name) {
  WeightsByLayer stored;
  size_t count = 0;
  for (const std::string& layer : names_in(file, root, "layer_names")) {
    NamedArrays weights;
    for (const std::string& weight : names_in(file, joined(root, layer), "weight_names")) {
      // A table of strings has no array.
      if (const auto found = file.arrays.find(joined(joined(root, layer), weight));
          found != file.arrays.end()) {
        weights.push_back({weight, found->second});
      }
      if (++count > 2 * file.arrays.size() + file.texts.size()) {
        fail("'{}' is damaged: it lists more weights than it holds", name);
      }
    }
    if (!weights.empty()) {
      stored.layers.emplace_back(layer, std::move(weights));
    }
  }
  return stored;
}

/// Keras 2 wrote backslashes on Windows, and up to 2.13 had another word for "layers".
std::string standard_path(std::string path) {
  constexpr std::string_view kOldWord = "_layer_checkpoint_dependencies";
  std::ranges::replace(path, '\\', '/');
  for (size_t at = 0; (at = path.find(kOldWord, at)) != std::string::npos;) {
    path.replace(at, kOldWord.size(), "layers");
  }
  return path;
}

WeightsByPath by_path(const std::map<std::string, Array>& arrays) {
  std::map<std::pair<std::string, size_t>, Array> numbered;
  WeightsByPath stored;
  for (const auto& [spelling, array] : arrays) {
    const std::string path = standard_path(spelling);
    const size_t at = path.rfind(kVariables);
    if (at != std::string::npos && path.ends_with("/idf_weights")) {
      stored.named[path.substr(0, at)]["idf_weights"] = array;
    } else if (at != std::string::npos) {
      const auto number = try_parse<size_t>(std::string_view(path).substr(at + kVariables.size()));
      numbered[{path.substr(0, at), number.value_or(SIZE_MAX)}] = array;
    }
  }
  for (const auto& [place, array] : numbered) {
    if (std::vector<Array>& list = stored.lists[place.first]; list.size() == place.second) {
      list.push_back(array);
    }
  }
  return stored;
}

bool lists_layers(const Hdf5File& file, const std::string& root) {
  return !names_in(file, root, "layer_names").empty();
}

}  // namespace

bool holds_weights(const Hdf5File& file) {
  return lists_layers(file, "") || lists_layers(file, "model_weights") ||
         !by_path(file.arrays).lists.empty();
}

StoredWeights weights_in(const Hdf5File& file, const std::string& name) {
  for (const char* root : {"model_weights", ""}) {
    if (lists_layers(file, root)) {
      return by_layer(file, root, name);
    }
  }
  return by_path(file.arrays);
}

void add_vocabulary(StoredWeights& weights, std::string_view path, std::string_view text) {
  if (auto* stored = std::get_if<WeightsByPath>(&weights)) {
    const std::string folder = standard_path(std::string(path.substr(0, path.rfind('/'))));
    stored->named[folder.substr(folder.find('/') + 1)]["vocabulary"] = string_scalar(text);
  }
}

StoredWeights weights_named(NamedArrays weights) {
  std::map<std::string, Array> arrays;
  for (const auto& [name, array] : weights) {
    if (standard_path(name).find(kVariables) == std::string::npos) {
      return WeightsByName{std::move(weights)};
    }
    arrays[name] = array;
  }
  return by_path(arrays);
}

}  // namespace kiln::keras
