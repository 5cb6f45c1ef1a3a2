#include "import/tensorflow/flow/schedule.h"

#include <algorithm>
#include <iterator>
#include <limits>
#include <map>
#include <numeric>
#include <optional>
#include <set>
#include <unordered_map>

#include "import/tensorflow/flow/frames.h"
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
  /// The conditions of all frames that lead there. The body of a loop and what follows it count as
  /// the two values of a predicate with a negative number.
  std::vector<Condition> path;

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

/// Whether running the node a second time would change what the model computes.
bool must_run_once(const FlowNode& node) {
  const bool draws =
      node.op.starts_with("Random") || node.op == "TruncatedNormal" || node.op == "Multinomial";
  return node.effect == Effect::WritesVariable || node.op == "TensorArrayV3" || draws;
}

class Scheduler {
 public:
  explicit Scheduler(const Dataflow& flow) : flow_(flow), frames_(flow) { group_merges(); }

  Block run() {
    std::vector<int> targets = flow_.effects;
    require_unguarded(targets, 0);
    targets.insert(targets.end(), flow_.results.begin(), flow_.results.end());
    // An effect happens even if it leads only to an input that its Merge never takes.
    for (int node = 0; node < std::ssize(flow_.nodes); ++node) {
      if (flow_.nodes[node].effect != Effect::None && frames_.home(node) == 0 &&
          frames_.guard(node).empty()) {
        targets.push_back(node);
      }
    }
    std::vector<int> outer;
    Block block = plan(targets, {}, outer);
    require_all_writes_planned();
    return block;
  }

 private:
  /// For each vertex of a block, those that must come before it.
  using Needs = std::unordered_map<int, std::vector<int>>;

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
    const auto plan_vertex = [&](int vertex) {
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
      writes_planned_ += is_write(vertex) ? 1 : 0;
      return keep_own(frames_.dependencies(vertex));
    };
    Needs needs;
    std::set<int> writers;
    const auto expand = [&](int vertex) {
      const int64_t before = writes_planned_;
      needs[vertex] = plan_vertex(vertex);
      if (writes_planned_ > before) {
        writers.insert(vertex);
      }
      return needs[vertex];
    };
    std::vector<int> order = frames_.order(keep_own(std::move(targets)), expand);
    delay_writes(order, needs, writers);

    Block block;
    for (const int vertex : order) {
      if (const auto found = compound.find(vertex); found != compound.end()) {
        std::ranges::move(found->second.steps, std::back_inserter(block.steps));
      } else if (frames_.role(vertex) != Role::Exit) {
        block.steps.emplace_back(step::Evaluate{vertex, is_repeated(vertex, scope)});
      }
    }
    return block;
  }

  bool is_write(int vertex) const {
    return frames_.is_node(vertex) && flow_.nodes[vertex].effect == Effect::WritesVariable;
  }

  void require_all_writes_planned() const {
    for (int node = 0; node < std::ssize(flow_.nodes); ++node) {
      const Guard& guard = frames_.guard(node);
      const bool can_run = planned_frames_.contains(frames_.home(node)) &&
                           !Scope{.conditions = guard}.rules_out(guard);
      if (is_write(node) && can_run && !places_.contains(node)) {
        fail("node '{}' writes a variable at a point of a branch or a loop where Tensorkiln cannot",
             flow_.nodes[node].name);
      }
    }
  }

  /// Sorts by the number of writes that a vertex must wait for in turn. The results come last, as
  /// TensorFlow's caller sees a variable's memory only then.
  void delay_writes(std::vector<int>& order, const Needs& needs,
                    const std::set<int>& writers) const {
    if (writers.empty()) {
      return;
    }
    std::unordered_map<int, int> turns;  // Writers have the odd ones.
    for (const int vertex : order) {
      int turn = 0;
      for (const int other : needs.at(vertex)) {
        turn = std::max(turn, turns.at(other) + (turns.at(other) % 2));
      }
      const bool is_result = frames_.is_node(vertex) && flow_.nodes[vertex].definition == nullptr;
      if (writers.contains(vertex)) {
        ++turn;
      } else if (is_result) {
        turn = std::numeric_limits<int>::max();
      }
      turns[vertex] = turn;
    }
    std::ranges::stable_sort(order, {}, [&](int vertex) { return turns.at(vertex); });
  }

  /// Notes that the node runs in `scope`, and says whether it would then run once too often.
  bool is_repeated(int node, const Scope& scope) {
    constexpr size_t kMostPlaces = 256;
    if (!must_run_once(flow_.nodes[node])) {
      return false;
    }
    std::vector<std::vector<Condition>>& places = places_[node];
    const auto is_elsewhere = [&](const std::vector<Condition>& path) {
      return std::ranges::any_of(
          path, [&](Condition c) { return std::ranges::count(scope.path, c ^ 1) > 0; });
    };
    if (places.size() == kMostPlaces || !std::ranges::all_of(places, is_elsewhere)) {
      return true;
    }
    places.push_back(scope.path);
    return false;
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
      inner.path.push_back(inner.conditions.back());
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
    const int number = frames_.inner_frame(vertex);
    planned_frames_.insert(number);
    const Condition goes_on = -2 * number;
    const auto plan_inside = [&](const std::vector<int>& targets, std::optional<Condition> part) {
      Scope scope{.frame = number, .depth = nested(around).depth, .path = around.path};
      if (part) {
        scope.path.push_back(*part);
      }
      require_unguarded(targets, number);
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
    loop.test = plan_inside({frame.loop_cond}, std::nullopt);
    loop.body = plan_inside(next_values, goes_on);
    loop.after = plan_inside(final_values, goes_on ^ 1);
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
  int64_t writes_planned_ = 0;
  std::set<int> planned_frames_{0};
  /// The paths of the scopes where each node that must run only once is planned.
  std::map<int, std::vector<std::vector<Condition>>> places_;
};

}  // namespace

Block schedule(const Dataflow& flow) {
  return Scheduler(flow).run();
}

}  // namespace kiln::tf
