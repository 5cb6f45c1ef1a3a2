#pragma once

// What TensorFlow 1's dataflow primitives leave implicit: which loop each node belongs to, and
// under which conditions it runs.

#include <cstdint>
#include <map>
#include <span>
#include <vector>

#include "import/tensorflow/flow/dataflow.h"
#include "support/function_ref.h"

namespace kiln::tf {

enum class Role : uint8_t {
  Plain,
  Argument,
  /// A result of the dataflow, or a Merge that ends a conditional.
  Merge,
  /// A Switch on a Bool, or a _SwitchN on an index.
  Switch,
  Enter,
  Exit,
  NextIteration,
  LoopCond,
  /// The Merge that holds a loop's value, and the Switch that sends it round or out.
  LoopMerge,
  LoopSwitch,
};

/// That a predicate has a certain value, as 2 * predicate + value. The conditions under which a
/// predicate is computed have lower numbers than its own.
using Condition = int;
/// Conditions, ascending, that all hold.
using Guard = std::vector<Condition>;

/// The nodes of one loop. Frame 0 is the outermost level, which is not a loop.
struct Frame {
  int parent = 0;
  std::vector<int> enters;
  std::vector<int> merges;
  std::vector<int> exits;
  int loop_cond = -1;
};

/// The frames and guards of a dataflow's vertices. Its nodes are the first vertices, and after them
/// comes one for each frame, which stands for the whole loop in the frame around it.
class Frames {
 public:
  /// Throws Error on a cycle that is not a loop, and on nodes that mix frames.
  explicit Frames(const Dataflow& flow);

  Role role(int vertex) const { return is_node(vertex) ? roles_[vertex] : Role::Plain; }
  bool is_node(int vertex) const { return vertex < node_count_; }
  const Frame& frame_at(int vertex) const { return frames_[vertex - node_count_]; }

  /// The frame in which a vertex runs. For Enter and Exit, that is the one around the loop.
  int home(int vertex) const { return homes_[vertex]; }
  /// The frame that the loop at this vertex runs its nodes in.
  int inner_frame(int vertex) const { return vertex - node_count_; }

  /// The conditions, within its frame, under which a vertex runs.
  const Guard& guard(int vertex) const { return guards_[vertex]; }
  /// The conditions under which `edge` carries a value to a node in `frame`.
  Guard guard(Edge edge, int frame) const;
  Predicate predicate(Condition condition) const { return predicates_[condition / 2]; }

  /// The edge that a chain of Identity nodes starts from.
  Edge origin(Edge edge) const;

  /// What must be there before a vertex: for an Exit, its loop, and for a loop, its Enters.
  std::vector<int> dependencies(int vertex) const;

  /// The vertices that `targets` need, each after its dependencies, which `expand` gives once for
  /// each. Throws Error on a cycle.
  std::vector<int> order(std::span<const int> targets,
                         FunctionRef<std::vector<int>(int)> expand) const;

 private:
  void assign_roles();
  void assign_frames();
  void assign_guards();
  std::vector<int> direct_dependencies(int node) const;
  int frame_of_inputs(int node) const;
  int output_frame(int node) const;
  Guard guard_of_merge(int node) const;
  Guard find_guard(int vertex) const;
  void number_tests(int node);

  const Dataflow& flow_;
  int node_count_;
  std::vector<Role> roles_;
  std::vector<Frame> frames_;
  std::vector<int> homes_;
  /// For an Enter or an Exit, the frame of its loop.
  std::vector<int> loops_;
  std::vector<Guard> guards_;
  std::vector<Predicate> predicates_;
  std::map<Predicate, int> predicate_numbers_;
  /// For a Switch, the numbers of the predicates that it tests in turn.
  std::map<int, std::vector<int>> tests_;
};

}  // namespace kiln::tf
