#include "serve/models/model_manager.h"

#include <malloc.h>

#include <algorithm>
#include <utility>

#include "serve/models/version_files.h"
#include "support/error.h"
#include "support/interrupt.h"
#include "support/strings.h"

namespace kiln::serve {

using State = VersionStatus::State;

ModelManager::ModelManager(const Settings& settings, Loader loader)
    : settings_(settings),
      loader_(std::move(loader)),
      folders_(settings.model_roots.begin(), settings.model_roots.end()) {}

void ModelManager::configure(const Configuration& configuration, Origin origin) {
  const std::scoped_lock change(change_mutex_);
  if (origin == Origin::Client) {
    require_within(configuration, folders_);
  }
  if (origin != Origin::Start) {
    check_labels(configuration);
  }
  {
    const std::scoped_lock lock(mutex_);
    // A model that is dropped keeps its status until the next change.
    std::erase_if(entries_, [](const auto& entry) { return !entry.second.config; });
    for (auto& [name, entry] : entries_) {
      entry.config.reset();
    }
    for (const auto& [name, config] : configuration) {
      entries_[name].config = config;
      if (origin != Origin::Client) {
        folders_.insert(config.path);
      }
    }
  }
  for (auto& [name, entry] : entries_) {
    update(name, entry, settings_.version_poll == Duration() || !highest(entry));
  }
  tidy();
}

void ModelManager::check_labels(const Configuration& configuration) const {
  for (const auto& [name, config] : configuration) {
    const auto entry = entries_.find(name);
    const bool is_known = entry != entries_.end() && entry->second.config;
    for (const auto& [label, number] : config.labels) {
      const bool was_given = is_known && entry->second.config->labels.contains(label);
      const bool is_available = is_known && entry->second.versions.contains(number) &&
                                entry->second.versions.at(number).servable;
      const bool may_wait = was_given ? entry->second.config->labels.at(label) == number
                                      : settings_.allows_early_labels;
      if (!is_available && !may_wait) {
        refuse(Code::FailedPrecondition,
               "the label {} cannot go to version {} of {}, which is not available",
               kiln::quoted(label), number, kiln::quoted(name));
      }
    }
  }
}

void ModelManager::poll() {
  const std::scoped_lock change(change_mutex_);
  for (auto& [name, entry] : entries_) {
    update(name, entry, /*is_urgent=*/false);
  }
  tidy();
}

void ModelManager::update(const std::string& name, Entry& entry, bool is_urgent) {
  if (!entry.config) {
    unload_others(name, entry, {});
    return;
  }
  const ModelConfig& config = *entry.config;
  const auto report = [&](const std::string& trouble) {
    if (!trouble.empty() && trouble != entry.trouble) {
      log("warning: {}", trouble);
    }
    const std::scoped_lock lock(mutex_);
    entry.trouble = trouble;
  };
  VersionPaths paths;
  try {
    paths =
        config.has_version_folders ? list_versions(config.path) : VersionPaths{{1, config.path}};
  } catch (const Error& error) {
    report(error.what());
    return;
  }
  const bool is_empty = paths.empty();
  if (config.chosen_versions) {
    std::erase_if(paths,
                  [&](const auto& path) { return !config.chosen_versions->contains(path.first); });
  }
  report(paths.empty() ? fmt::format("{} has no numbered folder with a version to serve as {}",
                                     config.path, kiln::quoted(name))
                       : "");

  std::set<int64_t> kept;
  bool is_waiting = false;
  for (auto path = paths.begin(); path != paths.end() && kept.size() < config.most_versions;
       ++path) {
    const int64_t number = path->first;
    // An old version does not come back for the moment in which a new one settles.
    if (!is_waiting || config.most_versions == SIZE_MAX) {
      is_waiting = !visit(name, entry, number, path->second, is_urgent) || is_waiting;
    }
    if (entry.versions.contains(number) && entry.versions.at(number).servable) {
      kept.insert(number);
    }
  }
  if (!kept.empty() || is_empty) {
    unload_others(name, entry, kept);
  }

  constexpr int kMostEnded = 16;
  int ended = 0;
  const std::scoped_lock lock(mutex_);
  std::erase_if(entry.versions, [&](const auto& version) {
    const VersionStatus& status = version.second.status;
    const bool is_remembered = paths.contains(version.first) && !version.second.tried.empty();
    const bool is_settling = paths.contains(version.first) && status.state == State::Loading;
    return status.state == State::End ? !is_remembered && ++ended > kMostEnded
                                      : status.state == State::Loading && !is_settling;
  });
}

bool ModelManager::visit(const std::string& name, Entry& entry, int64_t number,
                         const std::string& path, bool is_urgent) {
  const Fingerprint files = fingerprint_of(path);
  std::unique_lock lock(mutex_);
  Version& version = entry.versions[number];
  lock.unlock();
  const bool is_settled =
      std::exchange(version.seen, files.text) == files.text ||
      files.last_change + settings_.version_poll < std::chrono::system_clock::now();
  if (version.tried != files.text) {
    if (!is_settled && !is_urgent) {
      return false;
    }
    version.retries = 0;
  } else if (version.status.error.code == Code::Ok || version.retries == settings_.load_retries ||
             Clock::now() < version.next_try) {
    return true;
  } else {
    ++version.retries;
  }
  load(name, entry, number, path);
  return version.tried == version.seen;
}

void ModelManager::load(const std::string& name, Entry& entry, int64_t number,
                        const std::string& path) {
  Version& version = entry.versions.at(number);
  const std::shared_ptr<Servable> running = version.servable ? version.servable : highest(entry);
  if (const std::scoped_lock lock(mutex_); !version.servable) {
    version.status.state = State::Loading;
  }
  has_memory_to_return_ = true;
  const Clock::time_point start = Clock::now();
  std::shared_ptr<Servable> loaded;
  Reply error;
  try {
    loaded = loader_(name, number, path, running.get());
  } catch (const Interrupted&) {
    throw;
  } catch (const std::exception& cause) {
    error = describe_failure();
    log("error: cannot load version {} of {}: {}", number, kiln::quoted(name), cause.what());
  }
  // What was read while it was being written may be whole in form and wrong in content.
  if (running && fingerprint_of(path).text != version.seen) {
    version.tried = version.servable ? "changed" : "";
    return;
  }
  version.tried = version.seen;
  version.next_try = Clock::now() + settings_.load_retry_interval;
  if (loaded) {
    log("Serving version {} of {} from {}, loaded in {:.2f} s", number, kiln::quoted(name), path,
        std::chrono::duration<double>(Clock::now() - start).count());
  }
  const std::scoped_lock lock(mutex_);
  if (loaded) {
    version.leaving = version.servable;
    version.servable = std::move(loaded);
  }
  version.status = {version.servable ? State::Available : State::End, std::move(error)};
}

void ModelManager::unload_others(const std::string& name, Entry& entry,
                                 const std::set<int64_t>& kept) {
  for (auto& [number, version] : entry.versions) {
    if (version.servable && !kept.contains(number)) {
      log("Unloading version {} of {}", number, kiln::quoted(name));
      // It is freed once the lock is.
      const std::shared_ptr<Servable> servable = version.servable;
      has_memory_to_return_ = true;
      const std::scoped_lock lock(mutex_);
      version = {.leaving = servable, .status = {.state = State::Unloading}};
    }
  }
}

void ModelManager::tidy() {
  bool is_any_leaving = false;
  for (auto& [name, entry] : entries_) {
    for (auto& [number, version] : entry.versions) {
      if (!version.leaving.expired()) {
        is_any_leaving = true;
      } else if (version.status.state == State::Unloading) {
        const std::scoped_lock lock(mutex_);
        version.status.state = State::End;
      }
    }
  }
  // The allocator would otherwise keep what old versions and the compiler have freed.
  if (std::exchange(has_memory_to_return_, is_any_leaving)) {
    malloc_trim(0);
  }
}

std::shared_ptr<Servable> ModelManager::highest(const Entry& entry) {
  const auto found = std::ranges::find_if(
      entry.versions, [](const auto& version) { return version.second.servable != nullptr; });
  return found != entry.versions.end() ? found->second.servable : nullptr;
}

std::optional<int64_t> ModelManager::number_of(const ModelChoice& choice) const {
  if (choice.name.empty()) {
    fail("the request names no model");
  }
  if (!choice.label) {
    return choice.version;
  }
  const auto entry = entries_.find(choice.name);
  if (entry == entries_.end() || !entry->second.config ||
      !entry->second.config->labels.contains(*choice.label)) {
    fail("Unrecognized servable version label: {}", *choice.label);
  }
  return entry->second.config->labels.at(*choice.label);
}

std::shared_ptr<Servable> ModelManager::find(const ModelChoice& choice) const {
  const std::scoped_lock lock(mutex_);
  const std::optional<int64_t> number = number_of(choice);
  std::shared_ptr<Servable> servable;
  if (const auto entry = entries_.find(choice.name); entry != entries_.end()) {
    if (!number) {
      servable = highest(entry->second);
    } else if (entry->second.versions.contains(*number)) {
      servable = entry->second.versions.at(*number).servable;
    }
  }
  if (!servable) {
    refuse(Code::NotFound, "Servable not found for request: {}",
           number ? fmt::format("Specific({}, {})", choice.name, *number)
                  : fmt::format("Latest({})", choice.name));
  }
  return servable;
}

Statuses ModelManager::status(const ModelChoice& choice) const {
  const std::scoped_lock lock(mutex_);
  const std::optional<int64_t> wanted = number_of(choice);
  Statuses statuses;
  if (const auto entry = entries_.find(choice.name); entry != entries_.end()) {
    for (const auto& [number, version] : entry->second.versions) {
      if (wanted.value_or(number) == number) {
        VersionStatus& status = statuses[number] = version.status;
        const bool has_left = status.state == State::Unloading && version.leaving.expired();
        status.state = has_left ? State::End : status.state;
      }
    }
  }
  if (statuses.empty()) {
    refuse(Code::NotFound, "Could not find {} of model {}",
           wanted ? fmt::format("version {}", *wanted) : "any versions", choice.name);
  }
  return statuses;
}

std::map<std::string, size_t> ModelManager::count_available() const {
  const std::scoped_lock lock(mutex_);
  std::map<std::string, size_t> counts;
  for (const auto& [name, entry] : entries_) {
    if (entry.config) {
      counts[name] = std::ranges::count_if(
          entry.versions, [](const auto& version) { return version.second.servable != nullptr; });
    }
  }
  return counts;
}

bool ModelManager::is_configured(const std::string& name) const {
  const std::scoped_lock lock(mutex_);
  return entries_.contains(name) && entries_.at(name).config;
}

void ModelManager::require_available(const std::string& name) const {
  const std::scoped_lock lock(mutex_);
  const auto entry = entries_.find(name);
  if (entry == entries_.end() || highest(entry->second)) {
    return;
  }
  std::string cause = entry->second.trouble;
  for (const auto& [number, version] : entry->second.versions) {
    cause = cause.empty() ? version.status.error.content : cause;
  }
  refuse(Code::Unknown, "the model {} did not become available: {}", kiln::quoted(name), cause);
}

}  // namespace kiln::serve
