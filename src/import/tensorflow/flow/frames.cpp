#include "import/tensorflow/flow/frames.h"

#include <algorithm>
#include <iterator>
#include <map>
#include <numeric>
#include <unordered_map>

#include "import/tensorflow/file/source_node.h"

namespace kiln::tf {
namespace {

constexpr int kDeepestGuard = 256;

Role role_of_op(std::string_view op) {
  static const std::map<std::string_view, Role> roles{
      {"Merge", Role::Merge},
      {"Switch", Role::Switch},
      {"_SwitchN", Role::Switch},
      {"Enter", Role::Enter},
      {"Exit", Role::Exit},
      {"LoopCond", Role::LoopCond},
      {"NextIteration", Role::NextIteration},
  };
  const auto found = roles.find(op.starts_with("Ref") ? op.substr(3) : op);
  return found != roles.end() ? found->second : Role::Plain;
}

Guard union_of(const Guard& a, const Guard& b) {
  Guard both;
  std::ranges::set_union(a, b, std::back_inserter(both));
  return both;
}

std::vector<int> first_numbers(size_t count) {
  std::vector<int> numbers(count);
  std::iota(numbers.begin(), numbers.end(), 0);
  return numbers;
}

}  // namespace

Frames::Frames(const Dataflow& flow)
    : flow_(flow), node_count_(static_cast<int>(flow.nodes.size())) {
  assign_roles();
  assign_frames();
  assign_guards();
}

void Frames::assign_roles() {
  for (int node = 0; node < node_count_; ++node) {
    const FlowNode& current = flow_.nodes[node];
    if (current.definition == nullptr) {
      roles_.push_back(node < flow_.argument_count ? Role::Argument : Role::Merge);
      continue;
    }
    const Role role = roles_.emplace_back(role_of_op(current.op));
    if (role != Role::Plain && current.inputs.size() < (role == Role::Switch ? 2 : 1)) {
      fail("node '{}' ({}) has too few inputs", current.name, current.op);
    }
  }
  for (int node = 0; node < node_count_; ++node) {
    const std::vector<Edge>& inputs = flow_.nodes[node].inputs;
    const auto count = [&](Role role) {
      return std::ranges::count_if(inputs, [&](Edge edge) { return roles_[edge.node] == role; });
    };
    if (roles_[node] == Role::Switch && roles_[inputs[1].node] == Role::LoopCond) {
      roles_[node] = Role::LoopSwitch;
    } else if (roles_[node] == Role::Merge && inputs.size() == 2 && count(Role::Enter) == 1 &&
               count(Role::NextIteration) == 1) {
      roles_[node] = Role::LoopMerge;
    }
  }
}

std::vector<int> Frames::order(std::span<const int> targets,
                               FunctionRef<std::vector<int>(int)> expand) const {
  struct Visit {
    int vertex;
    std::vector<int> dependencies;
    size_t next = 0;
  };
  std::vector<int> ordered;
  std::unordered_map<int, bool> is_finished;
  std::vector<Visit> path{{-1, {targets.begin(), targets.end()}}};
  while (path.size() > 1 || path[0].next < targets.size()) {
    Visit& visit = path.back();
    if (visit.next == visit.dependencies.size()) {
      is_finished[visit.vertex] = true;
      ordered.push_back(visit.vertex);
      path.pop_back();
      continue;
    }
    const int vertex = visit.dependencies[visit.next++];
    const auto [entry, is_new] = is_finished.emplace(vertex, false);
    if (is_new) {
      path.push_back({vertex, expand(vertex)});
    } else if (!entry->second) {
      fail("the graph has a cycle through node '{}'",
           flow_.nodes[is_node(vertex) ? vertex : visit.vertex].name);
    }
  }
  return ordered;
}

std::vector<int> Frames::direct_dependencies(int node) const {
  // Controls come first, so that a variable is read after the writes that a node waits for.
  std::vector<int> nodes = flow_.nodes[node].controls;
  for (const Edge input : flow_.nodes[node].inputs) {
    if (roles_[node] != Role::LoopMerge || roles_[input.node] != Role::NextIteration) {
      nodes.push_back(input.node);
    }
  }
  return nodes;
}

std::vector<int> Frames::dependencies(int vertex) const {
  if (!is_node(vertex)) {
    return frame_at(vertex).enters;
  }
  switch (roles_[vertex]) {
    case Role::Exit:
      return {node_count_ + loops_[vertex]};
    case Role::LoopMerge:
      return {};
    case Role::LoopSwitch:
      return {flow_.nodes[vertex].inputs[0].node};
    default:
      return direct_dependencies(vertex);
  }
}

int Frames::output_frame(int node) const {
  return roles_[node] == Role::Enter ? loops_[node] : homes_[node];
}

int Frames::frame_of_inputs(int node) const {
  const std::vector<int> inputs = direct_dependencies(node);
  const int frame = inputs.empty() ? 0 : output_frame(inputs[0]);
  if (std::ranges::any_of(inputs, [&](int input) { return output_frame(input) != frame; })) {
    fail(
        "node '{}' has inputs from inside and outside a loop; a tensor inside a loop cannot be fed",
        flow_.nodes[node].name);
  }
  return frame;
}

void Frames::assign_frames() {
  frames_.resize(1);
  homes_.resize(node_count_);
  loops_.resize(node_count_);
  std::map<std::pair<int, std::string>, int> by_name;
  const auto expand = [&](int node) { return direct_dependencies(node); };
  for (const int node : order(first_numbers(node_count_), expand)) {
    const FlowNode& current = flow_.nodes[node];
    const int frame = homes_[node] = frame_of_inputs(node);
    if (roles_[node] == Role::Enter) {
      const auto [entry, is_new] = by_name.try_emplace(
          {frame, SourceNode(*current.definition).text("frame_name")}, frames_.size());
      if (is_new) {
        frames_.push_back({.parent = frame});
      }
      loops_[node] = entry->second;
      frames_[entry->second].enters.push_back(node);
    } else if (roles_[node] == Role::LoopMerge) {
      frames_[frame].merges.push_back(node);
    } else if (roles_[node] == Role::LoopCond) {
      frames_[frame].loop_cond = node;
    } else if (roles_[node] == Role::Exit && frame != 0) {
      loops_[node] = frame;
      homes_[node] = frames_[frame].parent;
      frames_[frame].exits.push_back(node);
    } else if (roles_[node] == Role::Exit) {
      fail("node '{}' leaves a loop that was never entered", current.name);
    } else if (current.definition == nullptr && frame != 0) {
      fail("'{}' lies inside a loop, so it cannot be an output", current.name);
    }
  }
  for (const Frame& frame : frames_) {
    homes_.push_back(frame.parent);
  }
}

Edge Frames::origin(Edge edge) const {
  while (flow_.nodes[edge.node].op == "Identity" && !flow_.nodes[edge.node].inputs.empty()) {
    edge = flow_.nodes[edge.node].inputs[0];
  }
  return edge;
}

Guard Frames::guard(Edge edge, int frame) const {
  if (homes_[edge.node] != frame) {
    return {};
  }
  if (roles_[edge.node] != Role::Switch) {
    return guards_[edge.node];
  }
  // An output has a value if its own test is the first to hold. The last has no test.
  const std::vector<int>& tests = tests_.at(edge.node);
  const int own = flow_.nodes[edge.node].op == "_SwitchN" ? edge.index : 1 - edge.index;
  Guard conditions;
  for (int test = 0; test <= own && test < static_cast<int>(tests.size()); ++test) {
    conditions.push_back((2 * tests[test]) + (test == own ? 1 : 0));
  }
  return union_of(guards_[edge.node], conditions);
}

void Frames::number_tests(int node) {
  const FlowNode& current = flow_.nodes[node];
  const bool has_index = current.op == "_SwitchN";
  const int64_t outputs = has_index ? SourceNode(*current.definition).integer("num_outs") : 2;
  if (outputs < 1 || outputs > kDeepestGuard) {
    fail("node '{}' must have 1 to {} branches, not {}", current.name, kDeepestGuard, outputs);
  }
  std::vector<int>& tests = tests_[node];
  for (int test = 0; test + 1 < outputs; ++test) {
    const Predicate predicate{origin(current.inputs[1]),
                              has_index ? std::optional(test) : std::nullopt};
    const auto [entry, is_new] = predicate_numbers_.try_emplace(predicate, predicates_.size());
    if (is_new) {
      predicates_.push_back(predicate);
    }
    tests.push_back(entry->second);
  }
}

Guard Frames::guard_of_merge(int node) const {
  const FlowNode& merge = flow_.nodes[node];
  if (merge.definition == nullptr) {
    return {};  // A result must have a value, whatever guards its input.
  }
  Guard common = guard(merge.inputs[0], homes_[node]);
  for (const Edge input : merge.inputs) {
    const Guard other = guard(input, homes_[node]);
    std::erase_if(common, [&](Condition c) { return !std::ranges::binary_search(other, c); });
  }
  return common;
}

Guard Frames::find_guard(int vertex) const {
  if (role(vertex) == Role::Merge) {
    return guard_of_merge(vertex);
  }
  Guard all;
  for (const int other : dependencies(vertex)) {
    if (homes_[other] == homes_[vertex]) {
      all = union_of(all, guards_[other]);
    }
  }
  const Role kind = role(vertex);
  if (is_node(vertex) && kind != Role::Exit && kind != Role::LoopMerge) {
    for (const Edge input : flow_.nodes[vertex].inputs) {
      all = union_of(all, guard(input, homes_[vertex]));
    }
  }
  return all;
}

void Frames::assign_guards() {
  guards_.resize(homes_.size());
  const auto expand = [&](int vertex) { return dependencies(vertex); };
  for (const int vertex : order(first_numbers(node_count_), expand)) {
    Guard all = find_guard(vertex);
    if (all.size() > kDeepestGuard) {
      fail("conditionals are nested more than {} deep", kDeepestGuard);
    }
    guards_[vertex] = std::move(all);
    if (role(vertex) == Role::Switch) {
      number_tests(vertex);
    }
  }
}

}  // namespace kiln::tf
