#include "graph/signature_graph.h"

#include "support/error.h"

namespace kiln {

void rethrow_in_signature(const std::string& key, size_t signature_count) {
  try {
    throw;
  } catch (const InternalError&) {
    throw;
  } catch (const Error& error) {
    if (signature_count == 1) {
      throw;
    }
    fail("in the signature '{}': {}", key, error.what());
  }
}

}  // namespace kiln
