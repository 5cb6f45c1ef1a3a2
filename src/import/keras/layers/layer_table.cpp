#include "import/keras/layers/layer_table.h"

namespace kiln::keras {

const std::map<std::string_view, LayerRow>& layer_rows() {
  static const auto kRows = rows_by_name<LayerRow>(
      {activation_layers(), attention_layers(), audio_layers(), cell_layers(), convolution_layers(),
       dense_layers(), feature_layers(), function_layers(), image_layers(), merging_layers(),
       normalization_layers(), passing_layers(), pooling_layers(), recurrent_layers(),
       reshaping_layers(), text_layers()});
  return kRows;
}

const LayerRow* find_layer_row(const Layer& layer) {
  const auto found = layer_rows().find(layer.type);
  return layer.origin == Layer::Origin::Keras && found != layer_rows().end() ? &found->second
                                                                             : nullptr;
}

bool is_set(const Json& config, std::string_view key, bool fallback) {
  return Config(config).flag(key, fallback);
}

Roles with_bias(std::string_view roles, const Json& config, const std::string& folder) {
  Roles all;
  for (const std::string_view name : words_of(roles)) {
    all.push_back({.name = std::string(name), .folder = folder});
  }
  if (is_set(config, "use_bias", true)) {
    all.push_back({.name = "bias", .folder = folder});
  }
  return all;
}

}  // namespace kiln::keras
