#pragma once

#include <vector>

#include "kiln/session.h"
#include "model/session_rules.h"
#include "model/session_state.h"

namespace kiln {

/// What Tensorkiln's own tools and fronts may do with a session, beyond the public API.
struct SessionAccess {
  static SessionState& state(Session& session);

  /// As Session::run, for a caller that has put the inputs in order by their names.
  static std::vector<Array> run_arranged(Session& session, std::vector<Array> inputs);

  /// Clears the state of the recurrent ops that the session has run, and no variable.
  static void reset_recurrent_state(Session& session);

  /// They hold for this session alone, and not for those that `for_signature` gives.
  static void set_rules(Session& session, SessionRules rules);

  /// Builds the program that a new session would need for these inputs, and runs nothing.
  static void compile_for(const Model& model, const NamedArrays& inputs);
};

}  // namespace kiln
