#pragma once

#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <string>
#include <vector>

#include "serve/models/configuration.h"
#include "serve/models/servable.h"
#include "serve/status.h"

namespace kiln::serve {

struct VersionStatus {
  /// With TensorFlow Serving's numbers.
  enum class State : uint8_t { Loading = 20, Available = 30, Unloading = 40, End = 50 };

  State state = State::Loading;
  /// Why its files, as they last were, could not be loaded.
  Reply error;
};

/// The highest version first.
using Statuses = std::map<int64_t, VersionStatus, std::greater<>>;

/// Keeps loaded the versions that the configuration asks for. Any thread may use it, and looking a
/// model up never waits for one that is being loaded.
class ModelManager {
 public:
  /// Gives a version that is ready to serve, or throws. `running` is the one that it may replace.
  using Loader = std::function<std::shared_ptr<Servable>(
      const std::string& name, int64_t version, const std::string& path, const Servable* running)>;

  /// `settings` must outlive it.
  ModelManager(const Settings& settings, Loader loader);

  enum class Origin : uint8_t { Start, File, Client };

  /// Returns once the versions that are on disk have been tried. Throws Error, changing nothing, if
  /// the configuration is refused.
  void configure(const Configuration& configuration, Origin origin);

  /// Looks for versions that have come, gone or changed.
  void poll();

  // Both refuse a model that is not there, in TensorFlow Serving's words.
  std::shared_ptr<Servable> find(const ModelChoice& choice) const;
  Statuses status(const ModelChoice& choice) const;

  /// How many versions each configured model has available.
  std::map<std::string, size_t> count_available() const;
  bool is_configured(const std::string& name) const;

  /// Throws an Error that says why, if the model has no version available.
  void require_available(const std::string& name) const;

 private:
  struct Version {
    std::shared_ptr<Servable> servable;
    /// The last one that was unloaded, for as long as requests use it.
    std::weak_ptr<Servable> leaving;
    VersionStatus status;
    /// Fingerprints: at the last look, and when it was last loaded, well or not.
    std::string seen;
    std::string tried;
    int64_t retries = 0;
    Clock::time_point next_try;
  };

  struct Entry {
    /// Nothing once the configuration has dropped it.
    std::optional<ModelConfig> config;
    std::map<int64_t, Version, std::greater<>> versions;
    /// Why it has no folder to load from.
    std::string trouble;
  };

  void check_labels(const Configuration& configuration) const;
  void update(const std::string& name, Entry& entry, bool is_urgent);
  /// Loads it if that is due. Returns false if its files have yet to settle.
  bool visit(const std::string& name, Entry& entry, int64_t number, const std::string& path,
             bool is_urgent);
  void load(const std::string& name, Entry& entry, int64_t number, const std::string& path);
  void unload_others(const std::string& name, Entry& entry, const std::set<int64_t>& kept);
  void tidy();
  std::optional<int64_t> number_of(const ModelChoice& choice) const;
  static std::shared_ptr<Servable> highest(const Entry& entry);

  const Settings& settings_;
  Loader loader_;

  /// Held through a change. Its holder may read `entries_` without `mutex_`.
  std::mutex change_mutex_;
  /// Those below which a client may configure models.
  std::set<std::string> folders_;
  bool has_memory_to_return_ = false;

  mutable std::mutex mutex_;
  std::map<std::string, Entry> entries_;
};

}  // namespace kiln::serve
