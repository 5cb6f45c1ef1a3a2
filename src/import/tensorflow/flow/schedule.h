#pragma once

#include <array>
#include <memory>
#include <variant>
#include <vector>

#include "import/tensorflow/flow/dataflow.h"

namespace kiln::tf {

struct Block;

namespace step {

/// Imports one node.
struct Evaluate {
  int node;
  /// Whether an earlier step may have run the node already, though it must not run twice.
  bool is_repeated = false;
};

/// Gives a Merge, or a result, the value of its input at `position`.
struct Pick {
  int merge;
  int position;
};

/// Runs the arm that the predicate selects, which picks a value for each of `merges`. Where an arm
/// is missing, they would have no value, and the run fails.
struct Branch {
  Predicate predicate;
  std::vector<int> merges;
  /// For false and for true.
  std::array<std::unique_ptr<Block>, 2> arms;
};

struct Loop {
  struct Carried {
    int merge;
    Edge initial;
    Edge next;
  };
  std::vector<Carried> carried;
  /// Those that the body hands on unchanged. They keep their initial value, even if constant.
  std::vector<Carried> invariants;
  Edge condition;
  /// Each starts from the merges: `test` computes the condition, `body` the next values, and
  /// `after` the Exit nodes.
  std::unique_ptr<Block> test;
  std::unique_ptr<Block> body;
  std::unique_ptr<Block> after;
};

}  // namespace step

using Step = std::variant<step::Evaluate, step::Pick, step::Branch, step::Loop>;

struct Block {
  std::vector<Step> steps;
};

/// Puts a dataflow's nodes in an order in which they can run, and rebuilds the conditionals and
/// loops that TensorFlow 1 spells as Switch, Merge, Enter, Exit and NextIteration nodes.
///
///     merge(f(switch(x, p):1), g(switch(x, p):0))  =>  branch p { pick f(x) } else { pick g(x) }
///
/// A write to a variable comes after all the nodes that need not wait for it, so those read the
/// old value.
///
/// Throws Error on a cycle, and on frames that make no loop.
Block schedule(const Dataflow& flow);

}  // namespace kiln::tf
