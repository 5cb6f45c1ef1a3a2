#pragma once

// What running one chain of layers in bands costs, in memory and in time.

#include <map>
#include <optional>
#include <set>
#include <span>

#include "plan/ir/plan.h"
#include "plan/options.h"
#include "plan/sweep/band_layout.h"

namespace kiln::plan {

/// Consecutive layers that might run in bands.
struct Chain {
  std::span<const RowLayer> layers;
  /// The buffers that nothing outside the chain touches.
  std::set<int> inner;
};

/// The rows of an inner buffer that one band works on.
struct RowWindow {
  int64_t bytes = 0;
  /// Those at its end that the next band needs at its start.
  int64_t carried_bytes = 0;
  size_t first_layer = 0;
  size_t last_layer = 0;
  /// Whether it lasts through all bands. If not, it shares its memory with the windows of other
  /// layers, and only the carried rows last, in a buffer of their own.
  bool is_resident = true;
};

struct Bands {
  BandLayout layout;
  /// By inner buffer.
  std::map<int, RowWindow> windows;
  /// The most that the windows and their carried rows take at once.
  int64_t bytes = 0;
};

/// Bands in which the last layer makes `rows` rows, if the chain can run in bands at all.
std::optional<Bands> bands_of(const Chain& chain, int64_t rows, const Options& options);

/// The tallest bands that fit the second-level cache and take at most `most_bytes`. With
/// `is_needed`, the cache is no reason to give up.
std::optional<Bands> tallest_bands(const Chain& chain, int64_t most_bytes, bool is_needed,
                                   const Options& options);

/// Whether each thread runs the chain by itself, for a part of the rows.
bool is_shared(const Chain& chain, const Options& options);

/// What the further calls, copies and passes over the weights take.
double added_cycles(const Chain& chain, const Bands& bands, const Options& options);

}  // namespace kiln::plan
