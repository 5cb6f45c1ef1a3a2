#pragma once

// The stock layers. Each is a few lines and one row of its family:
//
//     Value permute(Call& call) { ... }
//     {"Permute", permute},

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "import/keras/flow/call.h"

namespace kiln::keras {

/// What one of a layer's weights is for.
struct Role {
  std::string name;
  /// An .h5 file lists those that are trained first.
  bool is_trained = true;
  /// Where a .keras file keeps it, within the layer's own folder.
  std::string folder;
};
using Roles = std::vector<Role>;

/// What becomes of the mask of a layer's input, unless the layer gives its result one.
enum class Masks : uint8_t { Dropped, Kept, KeptInKeras3 };

struct LayerRow {
  using OneResult = Value (*)(Call&);
  using ManyResults = Tensors (*)(Call&);
  /// The weights that a config calls for, in the order of a .keras file.
  using FindRoles = Roles (*)(const Json& config);

  /// Spaces separate the `names` of its classes.
  LayerRow(std::string_view names, OneResult import, Masks masks = Masks::Dropped,
           FindRoles roles = nullptr)
      : names(names), one_result(import), masks(masks), roles(roles) {}
  LayerRow(std::string_view names, ManyResults import, Masks masks = Masks::Dropped,
           FindRoles roles = nullptr)
      : names(names), many_results(import), masks(masks), roles(roles) {}

  Tensors import(Call& call) const {
    return one_result != nullptr ? Tensors{call.result(one_result(call))} : many_results(call);
  }

  std::string_view names;
  OneResult one_result = nullptr;
  ManyResults many_results = nullptr;
  Masks masks;
  FindRoles roles;
};

using LayerRows = std::vector<LayerRow>;

LayerRows activation_layers();
LayerRows attention_layers();
LayerRows audio_layers();
LayerRows cell_layers();
LayerRows convolution_layers();
LayerRows dense_layers();
LayerRows feature_layers();
LayerRows function_layers();
LayerRows image_layers();
LayerRows merging_layers();
LayerRows normalization_layers();
LayerRows passing_layers();
LayerRows pooling_layers();
LayerRows recurrent_layers();
LayerRows reshaping_layers();
LayerRows text_layers();

/// The rows of all those families, by name.
const std::map<std::string_view, LayerRow>& layer_rows();

/// Null unless this is a stock layer that has a row.
const LayerRow* find_layer_row(const Layer& layer);

/// Whether a flag of a config is set.
bool is_set(const Json& config, std::string_view key, bool fallback);

/// These roles, and then a bias unless the config leaves it out. All are in `folder`.
Roles with_bias(std::string_view roles, const Json& config, const std::string& folder = {});

}  // namespace kiln::keras
