#pragma once

#include <map>
#include <string>
#include <vector>

#include "execute/native_library.h"
#include "library/compile.h"

namespace kiln {

/// One build of a model, ready to be timed.
class Trial {
 public:
  /// By a layer's key. That of the whole run is empty.
  using Times = std::map<std::string, double>;

  static constexpr const char* kPrefix = "trial";

  Trial(const CompiledLibrary& library, int threads);

  const std::vector<TunableLayer>& layers() const { return layers_; }

  /// The fastest of a few runs, after one that warms the caches.
  Times time(const std::vector<Array>& inputs);

 private:
  std::vector<TunableLayer> layers_;
  NativeSession session_;
};

struct Contest {
  /// The median of the challenger's time over the holder's.
  double ratio = 1;
  /// Whether it was clearly faster, and in most rounds.
  bool is_won = false;
  double holder_seconds = 0;
};

/// Times both in turns, so that a change in the machine's speed reaches both. By a layer's key.
std::map<std::string, Contest> race(Trial& holder, Trial& challenger,
                                    const std::vector<Array>& inputs);

}  // namespace kiln
