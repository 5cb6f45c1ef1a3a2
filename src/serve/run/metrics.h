#pragma once

#include <map>
#include <memory>
#include <string>
#include <string_view>

#include "serve/status.h"

namespace kiln::serve {

/// Counts for Prometheus, under TensorFlow Serving's names where it has them. Any thread may use
/// it. A model's name must be one that was configured, or empty, so that clients add no series.
class Metrics {
 public:
  /// Unless it is on, it counts nothing.
  explicit Metrics(bool is_on);
  ~Metrics();

  void count_request(const std::string& model, std::string_view api, std::string_view protocol,
                     Code code, Clock::duration time);
  void count_run(const std::string& model, std::string_view api, Clock::duration time);
  void count_batch(const std::string& model, size_t requests);

  /// The text for Prometheus. Takes the number of versions that each model has available.
  std::string page(const std::map<std::string, size_t>& available, size_t queued_requests) const;

 private:
  struct Families;
  std::unique_ptr<Families> families_;
};

}  // namespace kiln::serve
