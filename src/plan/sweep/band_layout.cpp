#include "plan/sweep/band_layout.h"

#include <algorithm>

#include "plan/tile/winograd.h"
#include "support/integers.h"

namespace kiln::plan {
namespace {

RowAccess access_of(const View& view) {
  RowAccess access{view.buffer};
  if (view.rank() != 4 || !is_static(view.strides) || !view.offset.is_constant() ||
      !is_static({view.shape.begin() + 1, view.shape.end()})) {
    return access;
  }
  const std::vector<int64_t> strides = static_extents(view.strides);
  const int64_t element = size_of(view.dtype);
  const int64_t pitch = strides[1] * element;
  if (pitch <= 0 || strides[2] < 0 || strides[3] < 0) {
    return access;
  }
  const int64_t last =
      ((view.shape[2].value() - 1) * strides[2]) + ((view.shape[3].value() - 1) * strides[3]);
  const int64_t first = view.offset.value() / pitch;
  const int64_t image_pitch = view.shape[0] == 1 ? 0 : strides[0] * element;
  const bool stays_in_image =
      view.shape[0] == 1 || (first + view.shape[1].value()) * pitch <= image_pitch;
  if ((view.offset.value() % pitch) + ((last + 1) * element) <= pitch && stays_in_image) {
    access = {view.buffer, pitch, image_pitch, first};
  }
  return access;
}

const Window* window_of(const Kernel& kernel) {
  if (kernel.algorithm != Algorithm::Window && kernel.algorithm != Algorithm::Contraction) {
    return nullptr;
  }
  if (const auto* conv = kernel.anchor->as<op::Conv>()) {
    return &conv->window;
  }
  return kernel.anchor->is<op::Pool>() ? &kernel.anchor->as<op::Pool>()->window : nullptr;
}

/// The lowest row that band 0 touches.
int64_t lowest_row(const RowAccess& access, const Frontier& frontier) {
  return access.first + ((frontier.lead - frontier.step) * access.stride);
}

}  // namespace

std::optional<RowLayer> as_row_layer(const Kernel& kernel, const Plan& plan) {
  const View& output = kernel.outputs[0];
  const Buffer& buffer = plan.buffers[output.buffer];
  const Window* window = window_of(kernel);
  const bool is_pointwise = kernel.anchor == nullptr && kernel.outputs.size() == 1;
  const RowAccess written = access_of(output);
  // State and a loop's values are overwritten, so their readers must all come first.
  if ((window == nullptr && !is_pointwise) || written.pitch == 0 || output.size() == 0 ||
      kernel.is_back_edge || buffer.kind == Buffer::Kind::State || buffer.is_resized) {
    return std::nullopt;
  }
  RowLayer layer{output.shape[0], output.shape[1].value(), written};
  for (const View& load : kernel.epilogue.loads) {
    layer.inputs.push_back(access_of(load));
  }
  for (const View& table : kernel.epilogue.tables) {
    layer.inputs.push_back({table.buffer});
  }
  for (const View& input : kernel.inputs) {
    const bool is_image = window != nullptr && &input == kernel.inputs.data();
    layer.inputs.push_back(is_image ? access_of(input) : RowAccess{input.buffer});
    if (is_image) {
      layer.inputs.back().stride = window->front().stride;
      layer.inputs.back().span = window->front().span();
    } else {
      layer.weight_bytes += estimate(input.bytes());
    }
  }
  if (kernel.algorithm == Algorithm::Contraction && is_winograd_eligible(kernel)) {
    layer.granule = 4;
    layer.weight_bytes *= 4;
  }
  return layer;
}

std::optional<BandLayout> lay_out_bands(std::span<const RowLayer> layers, int64_t rows) {
  BandLayout layout{std::vector<Frontier>(layers.size())};
  std::map<int, int64_t> image_pitches;
  for (const RowLayer& layer : layers) {
    layout.written[layer.output.buffer].pitch = layer.output.pitch;
    image_pitches[layer.output.buffer] = layer.output.image_pitch;
  }
  const auto is_aligned = [&](const RowAccess& access) {
    return access.pitch == layout.written[access.buffer].pitch &&
           access.image_pitch == image_pitches[access.buffer];
  };
  const RowAccess& result = layers.back().output;
  layout.written[result.buffer].frontier = {rows, result.first + rows};

  for (size_t i = layers.size(); i-- > 0;) {
    const RowLayer& layer = layers[i];
    const Frontier wanted = layout.written[layer.output.buffer].frontier;
    if (wanted.step == 0 || !is_aligned(layer.output) || layer.images != layers[0].images) {
      return std::nullopt;
    }
    const Frontier own = layout.frontiers[i] = {wanted.step, wanted.lead - layer.output.first};
    layout.first_band = std::min(layout.first_band, floor_div(-own.lead, own.step) + 1);
    layout.end_band = std::max(layout.end_band, ceil_div(layer.height - own.lead, own.step) + 1);
    for (const RowAccess& input : layer.inputs) {
      const auto source = layout.written.find(input.buffer);
      if (source == layout.written.end()) {
        continue;
      }
      Frontier& needed = source->second.frontier;
      const int64_t lead = input.first + ((own.lead - 1) * input.stride) + input.span;
      if (!is_aligned(input) || (needed.step != 0 && needed.step != own.step * input.stride)) {
        return std::nullopt;
      }
      needed = {own.step * input.stride, needed.step == 0 ? lead : std::max(needed.lead, lead)};
    }
  }

  for (size_t i = 0; i < layers.size(); ++i) {
    const auto keep = [&](const RowAccess& access) {
      if (const auto found = layout.written.find(access.buffer); found != layout.written.end()) {
        BandLayout::Written& written = found->second;
        written.window = std::max(written.window,
                                  written.frontier.lead - lowest_row(access, layout.frontiers[i]));
      }
    };
    keep(layers[i].output);
    std::ranges::for_each(layers[i].inputs, keep);
  }
  return layout;
}

std::vector<int64_t> find_lowest_rows(std::span<const RowLayer> layers, const BandLayout& layout) {
  // By buffer, for the layers that come later.
  std::map<int, int64_t> needed;
  std::vector<int64_t> lowest(layers.size());
  for (size_t i = layers.size(); i-- > 0;) {
    // A part makes at least all that the part before it leaves.
    lowest[i] = layout.frontiers[i].lead - layout.frontiers[i].step;
    if (const auto found = needed.find(layers[i].output.buffer); found != needed.end()) {
      lowest[i] = std::min(lowest[i], found->second - layers[i].output.first);
    }
    for (const RowAccess& input : layers[i].inputs) {
      const int64_t row = input.first + (lowest[i] * input.stride);
      int64_t& least = needed.try_emplace(input.buffer, row).first->second;
      least = std::min(least, row);
    }
  }
  return lowest;
}

}  // namespace kiln::plan
