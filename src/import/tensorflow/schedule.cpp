#include "import/tensorflow/schedule.h"

#include <algorithm>
#include <iterator>
#include <map>
#include <numeric>
#include <optional>
#include <set>

#include "import/tensorflow/frames.h"
#include "support/error.h"
#include "support/limits.h"

namespace kiln::tf {
namespace {

/// Where a block runs.
struct Scope {
  int frame = 0;
  /// The conditions that hold there, outermost first.
  std::vector<Condition> conditions;
  int depth = 0;

  bool has(Condition condition) const { return std::ranges::count(conditions, condition) > 0; }
  bool rules_out(const Guard& guard) const {
    return std::ranges::any_of(guard, [&](Condition condition) { return has(condition ^ 1); });
  }
};

/// What a Merge can still take its value from, in some scope.
struct Choice {
  /// The input to take, if that is decided.
  std::optional<int> position;
  /// Otherwise, a condition on the predicate to test next.
  Condition next = 0;
  /// Whether any input can have a value at all.
  bool is_possible = false;
};

class Scheduler {
 public:
  explicit Scheduler(const Dataflow& flow) : flow_(flow), frames_(flow) { group_merges(); }

  Block run() {
    std::vector<int> targets = flow_.effects;
    require_unguarded(targets, 0);
    targets.insert(targets.end(), flow_.results.begin(), flow_.results.end());
    std::vector<int> outer;
    return plan(targets, {}, outer);
  }

 private:
  int leader(int merge) {
    while (leaders_[merge] != merge) {
      merge = leaders_[merge] = leaders_[leaders_[merge]];
    }
    return merge;
  }

  /// The guards of a Merge's inputs. Merges with equal ones make the same choices.
  std::set<Guard> input_guards(int merge) const {
    std::set<Guard> guards;
    for (const Edge input : flow_.nodes[merge].inputs) {
      guards.insert(frames_.guard(input, frames_.home(merge)));
    }
    return guards;
  }

  /// The first predicate that a Merge tests, as the condition that it is false.
  std::optional<Condition> deciding_condition(int merge) const {
    if (frames_.role(merge) != Role::Merge || flow_.nodes[merge].inputs.size() < 2) {
      return std::nullopt;
    }
    const Choice choice = choose(merge, {frames_.home(merge), frames_.guard(merge)});
    return choice.is_possible && !choice.position ? std::optional(choice.next & ~1) : std::nullopt;
  }

  /// Whether a vertex does work that the merges which need it should share. Separate conditionals
  /// on one predicate may have their pivots and constants in common.
  bool is_work_under(int vertex, Condition condition) const {
    const Guard& guard = frames_.guard(vertex);
    if (!std::ranges::binary_search(guard, condition) &&
        !std::ranges::binary_search(guard, condition ^ 1)) {
      return false;
    }
    if (!frames_.is_node(vertex)) {
      return true;
    }
    const FlowNode& node = flow_.nodes[vertex];
    return node.op == "Const"
               ? !std::ranges::all_of(node.controls, [&](int c) { return is_pivot(c); })
               : !is_pivot(vertex);
  }

  bool is_pivot(int vertex) const {
    const FlowNode& node = flow_.nodes[vertex];
    return node.op == "Identity" && node.controls.empty() && !node.inputs.empty() &&
           frames_.role(node.inputs[0].node) == Role::Switch;
  }

  /// Finds the merges that end one conditional: those whose branches overlap.
  void group_merges() {
    leaders_.resize(flow_.nodes.size());
    std::iota(leaders_.begin(), leaders_.end(), 0);
    std::map<std::pair<int, Condition>, int> owners;
    for (int merge = 0; merge < static_cast<int>(leaders_.size()); ++merge) {
      const std::optional<Condition> condition = deciding_condition(merge);
      std::vector<int> pending = condition ? frames_.dependencies(merge) : std::vector<int>{};
      while (condition && !pending.empty()) {
        const int vertex = pending.back();
        pending.pop_back();
        if (!is_work_under(vertex, *condition)) {
          continue;
        }
        const auto [owner, is_new] = owners.try_emplace({vertex, *condition}, merge);
        if (is_new) {
          std::ranges::copy(frames_.dependencies(vertex), std::back_inserter(pending));
        } else if (frames_.guard(owner->second) == frames_.guard(merge) &&
                   input_guards(owner->second) == input_guards(merge)) {
          leaders_[leader(merge)] = leader(owner->second);
        }
      }
    }
    for (int merge = 0; merge < static_cast<int>(leaders_.size()); ++merge) {
      if (frames_.role(merge) == Role::Merge) {
        groups_[leader(merge)].push_back(merge);
      }
    }
  }

  /// Orders what `targets` need within `scope`. What they need from outside its innermost
  /// condition is added to `outer`.
  Block plan(std::vector<int> targets, const Scope& scope, std::vector<int>& outer) {
    const auto keep_own = [&](std::vector<int> vertices) {
      std::vector<int> own;
      for (const int vertex : vertices) {
        const Role role = frames_.role(vertex);
        if (frames_.home(vertex) != scope.frame || role == Role::Argument ||
            role == Role::LoopMerge) {
          continue;
        }
        if (scope.conditions.empty() ||
            std::ranges::binary_search(frames_.guard(vertex), scope.conditions.back())) {
          own.push_back(role == Role::Merge ? leader(vertex) : vertex);
        } else {
          outer.push_back(vertex);
        }
      }
      return own;
    };
    std::map<int, Block> compound;
    const auto expand = [&](int vertex) {
      if (++planned_ > kStepsForNode * current_limits().nodes) {
        fail_past(&Limits::nodes, "the model, with its conditionals spelled out,");
      }
      if (frames_.role(vertex) == Role::Merge) {
        std::vector<int> needed;
        compound[vertex] = plan_merges(groups_.at(vertex), scope, needed);
        return keep_own(std::move(needed));
      }
      if (!frames_.is_node(vertex)) {
        compound[vertex].steps.emplace_back(plan_loop(vertex, scope));
      }
      return keep_own(frames_.dependencies(vertex));
    };

    Block block;
    for (const int vertex : frames_.order(keep_own(std::move(targets)), expand)) {
      if (const auto found = compound.find(vertex); found != compound.end()) {
        std::ranges::move(found->second.steps, std::back_inserter(block.steps));
      } else if (frames_.role(vertex) != Role::Exit) {
        block.steps.emplace_back(step::Evaluate{vertex});
      }
    }
    return block;
  }

  /// An input that a condition has selected wins over one that always has a value.
  Choice choose(int merge, const Scope& scope) const {
    const std::vector<Edge>& inputs = flow_.nodes[merge].inputs;
    std::optional<int> unconditional;
    std::optional<Condition> next;
    for (int position = 0; position < static_cast<int>(inputs.size()); ++position) {
      const Guard guard = frames_.guard(inputs[position], scope.frame);
      if (scope.rules_out(guard)) {
        continue;
      }
      const auto open = std::ranges::find_if(guard, [&](Condition c) { return !scope.has(c); });
      if (open != guard.end()) {
        next = std::min(next.value_or(*open), *open);
      } else if (!std::ranges::includes(frames_.guard(merge), guard)) {
        return {.position = position, .is_possible = true};
      } else if (!unconditional) {
        unconditional = position;
      }
    }
    if (next) {
      return {.next = *next, .is_possible = true};
    }
    return {.position = unconditional, .is_possible = unconditional.has_value()};
  }

  /// Unlike other nodes, a Merge may wait for nodes in branches that are not taken.
  void add_live_controls(const FlowNode& merge, const Scope& scope,
                         std::vector<int>& needed) const {
    for (const int control : merge.controls) {
      const Guard& guard = frames_.guard(control);
      if (frames_.home(control) != scope.frame || scope.rules_out(guard)) {
        continue;
      }
      if (!std::ranges::all_of(guard, [&](Condition c) { return scope.has(c); })) {
        fail("node '{}' waits for '{}', which lies in another conditional", merge.name,
             flow_.nodes[control].name);
      }
      needed.push_back(control);
    }
  }

  /// The steps that give a group of merges their values. They need the vertices `needed` first.
  Block plan_merges(const std::vector<int>& merges, const Scope& scope, std::vector<int>& needed) {
    Block block;
    const Choice choice = choose(merges[0], scope);
    for (const int merge : merges) {
      const FlowNode& node = flow_.nodes[merge];
      if (const std::optional<int> position = choose(merge, scope).position) {
        add_live_controls(node, scope, needed);
        needed.push_back(node.inputs[*position].node);
        block.steps.emplace_back(step::Pick{merge, *position});
      }
    }
    if (choice.position) {
      return block;
    }

    step::Branch branch{frames_.predicate(choice.next), merges};
    needed.push_back(branch.predicate.tensor.node);
    for (const int value : {0, 1}) {
      Scope inner = nested(scope);
      inner.conditions.push_back((choice.next & ~1) + value);
      if (choice.is_possible && choose(merges[0], inner).is_possible) {
        std::vector<int> targets;
        Block picks = plan_merges(merges, inner, targets);
        branch.arms[value] = std::make_unique<Block>(plan(std::move(targets), inner, needed));
        std::ranges::move(picks.steps, std::back_inserter(branch.arms[value]->steps));
      }
    }
    if (branch.arms[0] == nullptr && branch.arms[1] == nullptr) {
      fail("node '{}' never has a value", flow_.nodes[merges[0]].name);
    }
    block.steps.emplace_back(std::move(branch));
    return block;
  }

  bool is_invariant(const step::Loop::Carried& value) const {
    const int source = frames_.origin(flow_.nodes[value.next.node].inputs[0]).node;
    return frames_.role(source) == Role::LoopSwitch &&
           flow_.nodes[source].inputs[0].node == value.merge;
  }

  step::Loop plan_loop(int vertex, const Scope& around) {
    const Frame& frame = frames_.frame_at(vertex);
    if (frame.loop_cond < 0) {
      fail("the loop that node '{}' enters has no condition", flow_.nodes[frame.enters[0]].name);
    }
    const Scope scope{.frame = frames_.inner_frame(vertex), .depth = nested(around).depth};
    const auto plan_inside = [&](const std::vector<int>& targets) {
      require_unguarded(targets, scope.frame);
      std::vector<int> outer;
      return std::make_unique<Block>(plan(targets, scope, outer));
    };

    step::Loop loop{.condition = {frame.loop_cond, 0}};
    std::vector<int> next_values;
    for (const int merge : frame.merges) {
      const std::vector<Edge>& inputs = flow_.nodes[merge].inputs;
      const int initial = frames_.role(inputs[0].node) == Role::Enter ? 0 : 1;
      const step::Loop::Carried value{merge, inputs[initial], inputs[1 - initial]};
      (is_invariant(value) ? loop.invariants : loop.carried).push_back(value);
      next_values.push_back(inputs[1 - initial].node);
    }
    std::vector<int> final_values;
    final_values.reserve(frame.exits.size());
    for (const int exit : frame.exits) {
      final_values.push_back(flow_.nodes[exit].inputs[0].node);
    }
    loop.test = plan_inside({frame.loop_cond});
    loop.body = plan_inside(next_values);
    loop.after = plan_inside(final_values);
    for (const int exit : frame.exits) {
      loop.after->steps.emplace_back(step::Evaluate{exit});
    }
    return loop;
  }

  void require_unguarded(const std::vector<int>& nodes, int frame) const {
    for (const int node : nodes) {
      if (frames_.home(node) != frame || !frames_.guard(node).empty()) {
        fail("node '{}' must always run, but lies in a branch or in another loop",
             flow_.nodes[node].name);
      }
    }
  }

  static Scope nested(Scope scope) {
    constexpr int kDeepest = 256;
    if (++scope.depth > kDeepest) {
      fail("conditionals and loops are nested more than {} deep", kDeepest);
    }
    return scope;
  }

  static constexpr int kStepsForNode = 4;

  const Dataflow& flow_;
  Frames frames_;
  /// A union-find forest over the merges, and the members of each tree.
  std::vector<int> leaders_;
  std::map<int, std::vector<int>> groups_;
  int64_t planned_ = 0;
};

}  // namespace

Block schedule(const Dataflow& flow) {
  return Scheduler(flow).run();
}

}  // namespace kiln::tf
