#pragma once

#include <atomic>
#include <memory>
#include <string>

#include "serve/models/servable.h"
#include "serve/settings.h"

namespace kiln::serve {

/// Opens a version, replays its warm-up requests, and compiles each signature for the shapes that
/// `running` has met, or else for likely ones. Only the warm-up requests are run.
///
/// Throws Error if it is broken, or a signature that works in `running` does not compile. Throws
/// Interrupted once `is_stopping`.
std::shared_ptr<Servable> load_version(const std::string& name, int64_t version,
                                       const std::string& path, const Servable* running,
                                       const Settings& settings,
                                       const std::atomic<bool>& is_stopping);

}  // namespace kiln::serve
