#pragma once

// What the server may do with models and sessions, beyond include/kiln.

#include "kiln/session.h"
#include "model/session_rules.h"

namespace kiln {

/// The same model with inputs that take any shape that its ops accept, whatever the file declares.
Model with_any_shapes(const Model& model);

/// The session, under these rules.
Session with_rules(Session session, SessionRules rules);

/// Builds the code that a run on these inputs needs, and runs nothing. Throws Error as that run.
void compile_for(const Model& model, const NamedArrays& inputs);

}  // namespace kiln
