#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "serve/config_files.h"
#include "serve/run/call.h"

namespace kiln::serve {

/// Calls whose next runs differ only in their rows.
struct Batch {
  std::vector<std::shared_ptr<Call>> calls;
  int64_t rows = 0;

  NamedArrays join_inputs() const;
  /// The results of each call. Nothing if the outputs do not have a row for each row of input.
  std::optional<std::vector<NamedArrays>> split(const NamedArrays& outputs) const;
};

/// Whether results agree but for rounding.
bool agree(const NamedArrays& a, const NamedArrays& b);

/// The batches that are being gathered. Any thread may use it.
class Batches {
 public:
  explicit Batches(int64_t most_rows) : most_rows_(most_rows) {}

  /// Whether the call's next run can be part of a batch.
  bool takes(const Call& call) const;

  /// What adding a call leaves to be done.
  struct Outcome {
    /// They are closed, and must be run now.
    std::vector<Batch> full;
    /// If the call is the first of a batch that is still open: closes it, and gives it unless it
    /// had become full.
    std::function<Batch()> close;
  };
  Outcome add(std::shared_ptr<Call> call);

  void clear();

 private:
  using Key = std::pair<const Signature*, std::string>;
  struct Open {
    Batch batch;
    uint64_t number = 0;
  };

  const int64_t most_rows_;
  std::mutex mutex_;
  std::map<Key, Open> open_;
  uint64_t count_ = 0;
};

}  // namespace kiln::serve
