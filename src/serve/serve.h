#pragma once

// All that the command line may use of the server.

#include <functional>
#include <string>
#include <vector>

#include "serve/settings.h"

namespace kiln::serve {

struct Flag {
  std::string name;
  /// What the help calls its value. Empty for a switch, which is given "true" or "false".
  std::string type;
  /// Empty for one of TensorFlow Serving's that the help leaves out.
  std::string help;
  /// Throws Error on a value that is malformed or cannot be honoured.
  std::function<void(const std::string&)> take;
};

/// The flags that fill `settings`, which must outlive them.
std::vector<Flag> flags_for(Settings& settings);

/// Serves until SIGTERM or SIGINT, and then drains. The process must have no other thread. Throws
/// Error if it cannot start.
void serve(const Settings& settings);

}  // namespace kiln::serve
