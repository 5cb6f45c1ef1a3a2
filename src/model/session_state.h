#pragma once

#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "model/specialization.h"

namespace kiln {

/// A specialisation with the memory to run it.
struct Running {
  std::shared_ptr<const Specialization> specialization;
  std::unique_ptr<Executor> executor;
};

/// The variables of a session, and of those for other signatures that share them.
///
/// Each executor has its own copy of the variables that it uses. The one that ran last holds the
/// true values, which move only when another is to run, so repeating one call copies nothing.
class SessionState {
 public:
  struct Stored {
    std::string type;
    std::vector<std::byte> bytes;
  };

  /// Without a seed, it draws one when an executor first needs it.
  explicit SessionState(std::optional<uint64_t> seed) : seed_(seed) {}

  /// The variables that any executor has held. The set only grows.
  const std::set<std::string>& names() const { return names_; }

  /// Gives the executor the present values of its variables, before it runs. Throws Error, changing
  /// no value, if it has another type for one.
  void lend_to(const std::shared_ptr<Running>& running) {
    if (running != holder_) {
      move_to(running);
    }
  }

  void reset();
  /// Returns only these to their initial values.
  void reset(const std::set<std::string>& names);
  /// Gives up a seed that was drawn, so that the next run draws another.
  void forget_drawn_seed() { reset(drawn_); }

  /// The present values by name, less those that no run has used and a seed that was drawn.
  std::map<std::string, Stored> save();
  /// Sets a variable to a value that `save` gave for the same model.
  void restore(const std::string& name, Stored value);

 private:
  void move_to(const std::shared_ptr<Running>& running);
  void take_back();
  Stored first_seed(const Variable& variable);

  std::optional<uint64_t> seed_;
  /// The name of the variable that holds a seed, if that was drawn.
  std::set<std::string> drawn_;
  std::shared_ptr<Running> holder_;
  /// The holder's are out of date. One that is missing has its initial value.
  std::map<std::string, Stored> stored_;
  std::set<std::string> names_;
};

}  // namespace kiln
