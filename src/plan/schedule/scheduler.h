#pragma once

#include <unordered_map>

#include "plan/ir/plan.h"
#include "plan/options.h"
#include "plan/schedule/homes.h"

namespace kiln::plan {

/// The state of `schedule`. Its methods are in schedule.cpp and its siblings.
class Scheduler {
 public:
  Scheduler(Plan& plan, const Options& options) : plan_(plan), options_(options) {}

  void run();

 private:
  /// A list of steps under construction, and the dense copies that it has made.
  struct Scope {
    Steps steps;
    std::unordered_map<Value, View, ValueHash> dense_copies;
  };

  // schedule.cpp: views and movement.
  void add(Step step) { scopes_.back().steps.push_back(std::move(step)); }
  void add_copy(const View& from, const View& to);
  View temporary_for(Value value) { return plan_.add_temporary(value.dtype(), value.shape()); }
  View copy_to_temporary(const View& view);
  const View& view_of(Value value) const { return views_.at(value); }
  View dense_view_of(Value value);
  /// Where a kernel writes `value`, which is its view from then on.
  View destination(Value value, bool must_be_dense = false);
  void schedule_region(const Region& region);
  void schedule_node(const Node& node);
  View derive_view(const Node& node);
  void schedule_assembly(const Node& node);

  // schedule_kernels.cpp
  void schedule_fused(const Group& group);
  Expression make_expression(const std::vector<const Node*>& nodes, const Node* anchor,
                             Value result);
  /// Rows start an odd number of cache lines apart, so that reading down the columns neither splits
  /// lines nor crowds one set of the cache.
  View copy_to_spaced_rows(const View& view);
  void add_product_inputs(Kernel& kernel);
  void schedule_unfused(const Node& node);

  // schedule_strings.cpp
  View add_constant_strings(const Array& strings);
  /// Between the handles that kernels move and the caller's kiln_strings.
  View take_strings(const View& given);
  void give_strings(const View& handles, Port& output);
  void add_call(const op::RuntimeCall& call, const Node* node, std::vector<View> inputs,
                std::vector<View> outputs);
  void schedule_call(const Node& node);
  /// Gives the constant texts their content, and tables and strings their slots.
  void finish_strings();

  // schedule_control_flow.cpp
  /// The steps that `build` adds.
  Steps nested(FunctionRef<void()> build);
  /// Buffers for the results of an If or a While.
  std::vector<View> result_buffers(const Node& node);
  /// Copies values into such buffers, and gives their extents to the symbols of `receivers`.
  void deliver(const Values& values, const std::vector<View>& buffers,
               const std::vector<Values>& receivers, bool is_back_edge);
  void schedule_if(const Node& node);
  void schedule_while(const Node& node);

  Plan& plan_;
  const Options& options_;
  std::vector<Scope> scopes_;
  std::unordered_map<Value, View, ValueHash> views_;
  Homes homes_;
  std::vector<View> states_;
  /// The bytes of the constant strings, each once, and their buffer if a routine has been called.
  std::string texts_;
  std::unordered_map<std::string_view, uint64_t> text_handles_;
  std::optional<View> texts_view_;
  /// The source node that the steps come from.
  std::string name_;
};

}  // namespace kiln::plan
