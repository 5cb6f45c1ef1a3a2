#pragma once

#include <atomic>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "front/serving.h"
#include "serve/models/signatures.h"

namespace kiln::serve {

/// The shapes and types of one run's inputs, with the values of the small ones, which may decide
/// what is compiled.
struct Sample {
  struct Input {
    std::string name;
    DType dtype;
    std::vector<int64_t> shape;
    std::optional<Array> value;
  };
  std::vector<Input> inputs;

  static Sample of(const NamedArrays& arrays);
  NamedArrays arrays() const;
};

/// One version of a model, loaded. Any thread may use it.
///
/// Each run takes a session that no other has, and they all share the code and the weights. Once a
/// run turns out to need state, there is one set of variables, which runs take in turns.
class Servable {
 public:
  using Job = std::function<void()>;

  Servable(std::string name, int64_t version, Signatures signatures);

  const std::string& name() const { return name_; }
  int64_t version() const { return version_; }
  const Signatures& signatures() const { return signatures_; }
  bool has_state() const { return has_state_; }

  /// What a run leaves for its caller to do elsewhere.
  struct Leftovers {
    /// It would make later runs faster.
    Compilation compilation;
    /// The `retry` of a run whose turn has come. It must be called.
    Job next;
  };

  /// Takes what `Signature::arrange` gave. It never waits: it throws NeedsCompiling, or, if another
  /// run has the state, returns nothing and keeps `retry` for that run's leftovers. `has_turn` says
  /// that this is such a retry. Throws Error if the run fails.
  std::optional<NamedArrays> run(const Signature& signature, const NamedArrays& inputs,
                                 Leftovers& leftovers, const Job& retry, bool has_turn = false);

  /// The same, but throws NeedsState if the model has any.
  NamedArrays run_without_state(const Signature& signature, const NamedArrays& inputs,
                                Leftovers& leftovers);

  /// Gives up a turn that has come without running. Returns what `Leftovers::next` would be.
  Job pass_turn();

  /// Remembers that code was compiled for these inputs, for the next version to do the same.
  void note_compiled(const Signature& signature, const NamedArrays& inputs);
  /// For the signature of this key, the oldest first.
  std::vector<Sample> samples(const std::string& key) const;

  /// How many batches of the signature have given the results of their requests alone, or a
  /// negative number once one has not.
  std::atomic<int>& batch_record(const Signature& signature) {
    return batch_records_.at(&signature);
  }

 private:
  /// The sessions that one run uses.
  struct Seat {
    std::optional<Session> root;
    std::map<const Model*, Session> sessions;
    Compilation wanted;
  };

  NamedArrays run_in(Seat& seat, const Signature& signature, const NamedArrays& inputs,
                     Leftovers& leftovers);

  std::string name_;
  int64_t version_;
  Signatures signatures_;
  std::atomic<bool> has_state_ = false;
  std::map<const Signature*, std::atomic<int>> batch_records_;
  /// Belongs to the run whose turn it is.
  Seat state_seat_;

  mutable std::mutex mutex_;
  std::vector<std::unique_ptr<Seat>> free_seats_;
  bool is_state_taken_ = false;
  std::deque<Job> waiting_for_state_;
  std::map<const Model*, std::vector<Sample>> samples_;
};

/// For a run that has failed: if an input goes against its declared shape, throws an Error that
/// says so, since that is the likely cause.
void blame_shapes(const Signature& signature, const NamedArrays& inputs, std::string_view cause);

/// Which version of which model a client means.
struct ModelChoice {
  std::string name;
  std::optional<int64_t> version;
  std::optional<std::string> label;
};

}  // namespace kiln::serve
