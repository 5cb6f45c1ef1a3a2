#include "library/share_state.h"

#include <map>

#include "support/error.h"

namespace kiln {
namespace {

void renumber_states(Graph& graph, const std::vector<int>& numbers) {
  for_each_node(graph.body, [&](Node& node) {
    if (auto* read = std::get_if<op::ReadState>(&node.op)) {
      read->state = numbers[read->state];
    } else if (auto* write = std::get_if<op::WriteState>(&node.op)) {
      write->state = numbers[write->state];
    } else if (auto* call = std::get_if<op::RuntimeCall>(&node.op);
               call != nullptr && call->table >= 0) {
      call->table = numbers[call->table];
    }
  });
}

}  // namespace

void share_state(std::vector<SignatureGraph>& signatures) {
  std::vector<State> all;
  std::map<std::string, int> numbers_by_name;
  for (SignatureGraph& signature : signatures) {
    std::vector<int> numbers;
    for (const State& state : signature.graph.states) {
      const auto [entry, is_new] = numbers_by_name.try_emplace(state.name, all.size());
      if (is_new) {
        all.push_back(state);
      }
      const std::string earlier = all[entry->second].initial.type_string();
      if (state.initial.type_string() != earlier) {
        fail("the variable '{}' is {} in the signature '{}', but {} in an earlier one", state.name,
             state.initial.type_string(), signature.key, earlier);
      }
      numbers.push_back(entry->second);
    }
    renumber_states(signature.graph, numbers);
  }
  for (SignatureGraph& signature : signatures) {
    signature.graph.states = all;
  }
}

}  // namespace kiln
