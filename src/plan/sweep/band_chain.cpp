#include "plan/sweep/band_chain.h"

#include <algorithm>

#include "support/integers.h"

namespace kiln::plan {
namespace {

std::map<int, RowWindow> windows_of(const Chain& chain, const BandLayout& layout,
                                    const Options& options) {
  // A thread whose part is not the first may need a band before even a lone one.
  const bool carries = layout.count() > 1 || is_shared(chain, options);
  std::map<int, RowWindow> windows;
  for (size_t i = 0; i < chain.layers.size(); ++i) {
    const auto touch = [&](const RowAccess& access) {
      if (chain.inner.contains(access.buffer)) {
        const BandLayout::Written& written = layout.written.at(access.buffer);
        const int64_t carried = carries ? written.window - written.frontier.step : 0;
        const RowWindow window{written.window * written.pitch, carried * written.pitch, i};
        windows.try_emplace(access.buffer, window).first->second.last_layer = i;
      }
    };
    touch(chain.layers[i].output);
    std::ranges::for_each(chain.layers[i].inputs, touch);
  }
  return windows;
}

/// Leaves resident only the windows that do not raise the peak by it, and returns the peak.
int64_t share_windows(std::map<int, RowWindow>& windows, size_t layers) {
  const auto add = [](std::vector<int64_t>& totals, const RowWindow& window, int64_t sign) {
    for (size_t i = 0; i < totals.size(); ++i) {
      const bool is_open = window.first_layer <= i && i <= window.last_layer;
      const int64_t shared = window.carried_bytes + (is_open ? window.bytes : 0);
      totals[i] += sign * (window.is_resident ? window.bytes : shared);
    }
  };
  std::vector<int64_t> totals(layers);
  std::vector<RowWindow*> carrying;
  for (auto& [buffer, window] : windows) {
    window.is_resident = false;
    add(totals, window, 1);
    if (window.carried_bytes > 0) {
      carrying.push_back(&window);
    }
  }
  // A resident window needs no second copy of its carried rows, which helps most where it is large.
  std::ranges::stable_sort(carrying, std::greater{}, &RowWindow::bytes);
  for (RowWindow* window : carrying) {
    std::vector<int64_t> changed = totals;
    add(changed, *window, -1);
    window->is_resident = true;
    add(changed, *window, 1);
    window->is_resident = std::ranges::max(changed) <= std::ranges::max(totals);
    if (window->is_resident) {
      totals = std::move(changed);
    }
  }
  return std::ranges::max(totals);
}

/// Whether all that one band works on stays in the second-level cache.
bool fits_cache(std::span<const RowLayer> layers, const BandLayout& layout, const Target& target) {
  int64_t bytes = 0;
  for (const auto& [buffer, written] : layout.written) {
    bytes += written.window * written.pitch;
  }
  for (size_t i = 0; i < layers.size(); ++i) {
    bytes += layers[i].weight_bytes;
    for (const RowAccess& input : layers[i].inputs) {
      const int64_t rows = layout.frontiers[i].step * input.stride;
      bytes += layout.written.contains(input.buffer) ? 0 : rows * input.pitch;
    }
  }
  return bytes <= target.level2_bytes * 2 / 3;
}

}  // namespace

std::optional<Bands> bands_of(const Chain& chain, int64_t rows, const Options& options) {
  std::optional<BandLayout> layout = lay_out_bands(chain.layers, rows);
  if (!layout) {
    return std::nullopt;
  }
  Bands bands{std::move(*layout)};
  bands.windows = windows_of(chain, bands.layout, options);
  if (options.favours_size) {
    bands.bytes = share_windows(bands.windows, chain.layers.size());
    return bands;
  }
  for (const auto& [buffer, window] : bands.windows) {
    bands.bytes += window.bytes;
  }
  return bands;
}

std::optional<Bands> tallest_bands(const Chain& chain, int64_t most_bytes, bool is_needed,
                                   const Options& options) {
  const std::span<const RowLayer> layers = chain.layers;
  std::optional<Bands> thinnest = bands_of(chain, 1, options);
  if (!thinnest || thinnest->bytes > most_bytes) {
    return std::nullopt;
  }
  const bool minds_cache = !is_needed || fits_cache(layers, thinnest->layout, options.target);
  const auto fitting_bands = [&](int64_t rows) {
    std::optional<Bands> bands = bands_of(chain, rows, options);
    const bool fits = bands && bands->bytes <= most_bytes &&
                      (!minds_cache || fits_cache(layers, bands->layout, options.target));
    return fits ? std::move(bands) : std::nullopt;
  };
  // Granules are for Winograd's tiles, which a small plan does not use.
  int64_t granule = 1;
  for (size_t i = 0; i < layers.size() && !options.favours_size; ++i) {
    granule = std::max(granule, ceil_div(layers[i].granule, thinnest->layout.frontiers[i].step));
  }
  // The largest number of granules that fits, by bisection.
  const int64_t granules = ceil_div(layers.back().height, granule);
  int64_t fitting = 0;
  for (int64_t beyond = granules + 1; beyond - fitting > 1;) {
    const int64_t middle = (fitting + beyond) / 2;
    (fitting_bands(middle * granule) ? fitting : beyond) = middle;
  }
  std::optional<Bands> even;
  if (fitting > 0) {
    even = fitting_bands(ceil_div(granules, ceil_div(granules, fitting)) * granule);
  }
  return even || !is_needed ? std::move(even) : std::move(thinnest);
}

bool is_shared(const Chain& chain, const Options& options) {
  // Winograd's roundings depend on where its tiles begin, and so would on the number of threads.
  return options.may_share() && std::ranges::all_of(chain.layers, [](const RowLayer& layer) {
           return layer.granule == 1;
         });
}

double added_cycles(const Chain& chain, const Bands& bands, const Options& options) {
  // Where threads divide each kernel instead, each call and copy crosses between cores.
  const bool stays_on_core = is_shared(chain, options);
  const double per_call = stays_on_core ? 500 : 3000;
  const double per_copied_byte = stays_on_core ? 0.15 : 1;
  const double per_weight_byte = stays_on_core ? 0.2 : 0.5;
  double cycles = 0;
  for (const RowLayer& layer : chain.layers) {
    cycles += per_call + (per_weight_byte * layer.weight_bytes);
  }
  for (const auto& [buffer, window] : bands.windows) {
    cycles += per_copied_byte * window.carried_bytes * (window.is_resident ? 1 : 2);
  }
  return cycles * bands.layout.count() * estimate(chain.layers[0].images);
}

}  // namespace kiln::plan
