#include "kernels/program.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <unordered_map>

#include "kernels/generators.h"
#include "kernels/scope.h"
#include "runtime/core/abi.h"
#include "support/error.h"
#include "support/interrupt.h"

namespace kiln::kernels {
namespace {

using loops::kIndex;
using loops::kPointer;
using loops::kStatus;
using plan::Buffer;

/// By plan::Algorithm.
constexpr std::array kGenerators = {
    generate_map,      generate_reduce,         generate_window,     generate_contraction,
    generate_winograd, generate_staged_product, generate_attention,  generate_narrow_product,
    generate_dots,     generate_softmax,        generate_layer_norm, generate_scan,
    generate_scatter,  generate_non_zero,       generate_top_k,      generate_first_equal,
    generate_fill,     generate_routine_call};

/// Loops ask whether to stop after about this many multiplications or stored elements.
constexpr int64_t kWorkBetweenPolls = 1 << 20;
constexpr int64_t kLeastWorkOfIteration = 1 << 8;

uint64_t hash_of(const loops::Function& function) {
  uint64_t hash = 0;
  for (const loops::Instruction& instruction : function.instructions) {
    hash = (hash * 1000003) + (static_cast<uint64_t>(instruction.immediate) * 131) +
           static_cast<uint64_t>(instruction.opcode);
  }
  return hash;
}

/// A name that a profiler or a debugger can show.
std::string function_name(const plan::Kernel& kernel, size_t number) {
  constexpr size_t kLongest = 48;
  std::string layer = kernel.name.substr(0, kLongest);
  std::ranges::replace_if(
      layer, [](unsigned char c) { return c > 127 || std::isalnum(c) == 0; }, '_');
  return fmt::format("k{}_{}_{}", number, name_of(kernel), layer);
}

/// What the entries of one module have in common.
struct Generation {
  int64_t weights_start;
  bool times_kernels;
  std::vector<std::string>& messages;
  Program program;
  std::unordered_map<uint64_t, std::vector<size_t>> functions_by_hash;
};

class EntryWriter {
 public:
  EntryWriter(const plan::Plan& plan, Generation& generation)
      : plan_(plan),
        generation_(generation),
        program_(generation.program),
        scope_(b_, plan, generation.weights_start) {}

  /// For the body of a Share in `outer`.
  EntryWriter(EntryWriter& outer, const plan::Share& share)
      : plan_(outer.plan_),
        generation_(outer.generation_),
        program_(outer.program_),
        share_of_sweep_(outer.share_of_sweep_),
        share_(&share),
        first_part_(b_.parameter(kIndex)),
        end_part_(b_.parameter(kIndex)),
        scope_(b_, outer.scope_, b_.parameter(kPointer)) {}

  loops::Function write() {
    read_input_shapes();
    if (plan_.text_slot) {
      const Expr status =
          b_.external("kiln_begin_text", kStatus, {scope_.session(), b_.index(*plan_.text_slot)});
      b_.return_if(not_equal(status, 0), status);
    }
    run(plan_.steps);
    describe_outputs();
    return std::move(entry_);
  }

  void operator()(const plan::Kernel& kernel) {
    if (kernel.may_be_in_place) {
      const Expr source = scope_.address(kernel.epilogue.loads[0]);
      b_.when(not_equal(source, scope_.address(kernel.outputs[0])), [&] { call(kernel); });
    } else {
      call(kernel);
    }
  }

  void call(const plan::Kernel& kernel) {
    if (kernel.outputs[0].size() == 0 && kernel.outputs.size() == 1) {
      return;
    }
    work_ += std::min(kWorkBetweenPolls,
                      std::max(kernel.multiply_adds, plan::estimate(kernel.outputs[0].size())));
    loops::Function function;
    stop_if_interrupted();
    Frame frame(function, plan_.target, generation_.messages);
    kGenerators.at(static_cast<size_t>(kernel.algorithm))(frame, kernel);
    program_.scratch_bytes =
        std::max(program_.scratch_bytes, private_bytes() + frame.scratch_bytes());
    const bool can_fail = std::ranges::count(function.instructions, loops::Opcode::Return,
                                             &loops::Instruction::opcode) > 0;

    const bool is_parallel = kernel.is_parallel && frame.tasks() != 1 && share_ == nullptr;
    program_.uses_threads = program_.uses_threads || is_parallel;
    const Expr tasks = scope_.evaluate(frame.tasks());
    Exprs arguments = is_parallel
                          ? Exprs{scope_.session(), tasks}
                          : Exprs{b_.index(0), tasks, offset(scope_.scratch(), private_bytes())};
    for (const Argument& argument : frame.arguments()) {
      if (argument.is_session) {
        arguments.push_back(scope_.session());
      } else {
        arguments.push_back(argument.view ? scope_.address(*argument.view)
                                          : scope_.evaluate(argument.number));
      }
    }
    const Expr status = b_.append(is_parallel ? loops::Opcode::Parallel : loops::Opcode::Call,
                                  kStatus, arguments, share(std::move(function), kernel));
    if (can_fail) {
      b_.return_if(not_equal(status, 0), status);
    }
    if (generation_.times_kernels) {
      const size_t number = program_.timed.size();
      if (share_ == nullptr) {
        charge_time(number, 1);
      } else {
        b_.when(equal(first_part_, 0), [&] { charge_time(number, 0); });
      }
      program_.timed.push_back(
          {&kernel, static_cast<double>(kernel.multiply_adds) * share_of_sweep_});
    }
  }

  void operator()(const plan::Reserve& step) {
    const int64_t slot = plan_.buffers[step.buffer].place;
    const Expr memory = b_.external("kiln_reserve", kPointer,
                                    {scope_.session(), b_.index(slot), scope_.evaluate(step.bytes),
                                     b_.index(step.keeps_content ? 1 : 0)});
    b_.return_if(equal(memory, 0), int{KILN_ENTRY_OUT_OF_MEMORY});
    scope_.set_slot(slot, memory);
  }

  void operator()(const plan::ReadDims& step) {
    const Expr source = scope_.address(step.source);
    const DType dtype = step.source.dtype;
    for (size_t i = 0; i < step.symbols.size(); ++i) {
      const Expr value =
          convert(b_.load({dtype}, offset(source, i * size_of(dtype))), DType::Int64);
      const Bounds bounds = step.symbols[i].bounds();
      if (bounds.lower != Bounds().lower || bounds.has_upper()) {
        fail_if((value < bounds.lower) | (value > bounds.upper),
                fmt::format("node '{}': a size or an index is out of range", step.name));
      }
      scope_.assign(step.symbols[i], value);
    }
  }

  void operator()(const plan::WriteDims& step) {
    const Expr destination = scope_.address(step.destination);
    const DType dtype = step.destination.dtype;
    for (size_t i = 0; i < step.dims.size(); ++i) {
      b_.store(offset(destination, i * size_of(dtype)),
               convert(scope_.evaluate(step.dims[i]), dtype));
    }
  }

  void operator()(const plan::AssignDims& step) {
    Exprs values;
    for (const Dim& value : step.values) {
      values.push_back(scope_.evaluate(value));
    }
    for (size_t i = 0; i < values.size(); ++i) {
      scope_.assign(step.symbols[i], values[i]);
    }
  }

  void operator()(const plan::Check& step) { fail_if(is_true(step.condition) ^ 1, step.message); }

  void operator()(const plan::Branch& step) {
    b_.branch(is_true(step.condition), [&] { run(step.if_true); }, [&] { run(step.if_false); });
  }

  void operator()(const plan::Repeat& step) {
    const int64_t work_before = work_;
    const loops::Variable unpolled = b_.variable(b_.make(kStatus, 0));
    const auto test = [&] {
      run(step.test);
      return is_true(step.condition);
    };
    b_.loop_while(test, [&] {
      run(step.body);
      poll_now_and_then(unpolled, work_ - work_before);
    });
    // Nothing says how long it takes, so a loop around it asks at each iteration.
    work_ += kWorkBetweenPolls;
  }

  void operator()(const plan::Sweep& step) {
    const double outer_share = share_of_sweep_;
    if (share_ == nullptr) {
      share_of_sweep_ /= static_cast<double>(std::max<int64_t>(plan::estimate(step.count), 1));
    }
    b_.loop(scope_.evaluate(step.count), [&](Expr index) {
      scope_.assign(step.index, index);
      run(step.body);
    });
    share_of_sweep_ = outer_share;
  }

  /// Kernels are timed in the first part, and count as called once.
  void operator()(const plan::Share& step) {
    const Expr total = scope_.evaluate(step.total);
    const Expr parts =
        minimum(b_.external("kiln_count_threads", kIndex, {scope_.session()}), total);
    const size_t first_timed = program_.timed.size();
    EntryWriter inner(*this, step);
    inner.write_parts(parts, total);
    work_ += inner.work_;
    std::vector<loops::Function>& functions = program_.module.functions;
    inner.entry_.name = fmt::format("share{}", functions.size());
    functions.push_back(std::move(inner.entry_));
    program_.uses_threads = true;
    b_.when(parts > 0, [&] {
      const Expr status = b_.append(loops::Opcode::Parallel, kStatus,
                                    joined({scope_.session(), parts}, inner.scope_.passed()),
                                    std::ssize(functions) - 1);
      b_.return_if(not_equal(status, 0), status);
    });
    for (size_t number = first_timed; number < program_.timed.size(); ++number) {
      charge_time(number, 1);
    }
  }

 private:
  void write_parts(Expr outer_parts, Expr outer_total) {
    const Expr parts = scope_.pass(outer_parts);
    const Expr total = scope_.pass(outer_total);
    scope_.assign(share_->begin, quotient(total * first_part_, parts));
    scope_.assign(share_->end, quotient(total * end_part_, parts));
    run(share_->body);
  }

  /// A thread's scratch memory starts with its Private buffers.
  int64_t private_bytes() const { return share_ != nullptr ? share_->private_bytes : 0; }

  void charge_time(size_t kernel, int64_t calls) {
    b_.external("kiln_charge_time", kStatus, {scope_.session(), b_.index(kernel), b_.index(calls)});
  }

  void run(const plan::Steps& steps) {
    for (const plan::Step& step : steps) {
      std::visit(*this, step.action);
    }
  }

  /// Adds the work of one iteration to `unpolled`, and when that is enough, asks whether to stop.
  void poll_now_and_then(loops::Variable unpolled, int64_t work) {
    work = std::clamp(work, kLeastWorkOfIteration, kWorkBetweenPolls);
    unpolled.set(unpolled.get() + work);
    const auto poll = [&] {
      unpolled.set(b_.make(kStatus, 0));
      fail_if(not_equal(b_.external("kiln_poll", kStatus, {scope_.session()}), 0), "interrupted");
    };
    b_.branch(unpolled.get() < kWorkBetweenPolls, [] {}, poll);
  }

  /// The number of a function equal to `function`, which is added if there is none.
  int64_t share(loops::Function function, const plan::Kernel& kernel) {
    std::vector<loops::Function>& functions = program_.module.functions;
    std::vector<size_t>& candidates = generation_.functions_by_hash[hash_of(function)];
    for (const size_t number : candidates) {
      if (functions[number].instructions == function.instructions &&
          functions[number].body == function.body) {
        return static_cast<int64_t>(number);
      }
    }
    function.name = function_name(kernel, functions.size());
    candidates.push_back(functions.size());
    functions.push_back(std::move(function));
    return static_cast<int64_t>(candidates.back());
  }

  void fail_if(Expr condition, std::string message) {
    generation_.messages.push_back(std::move(message));
    b_.return_if(condition, generation_.messages.size());
  }

  Expr is_true(const plan::View& condition) {
    return b_.load({DType::Bool}, scope_.address(condition));
  }

  Expr extent_field(Expr tensors, int64_t number, int axis) const {
    return tensor_field(plan_.target, tensors, number,
                        offsetof(kiln_tensor, shape) + (axis * sizeof(int64_t)));
  }

  /// The runtime has checked ranks, fixed extents and limits.
  void read_input_shapes() {
    for (size_t i = 0; i < plan_.inputs.size(); ++i) {
      const plan::Port& input = plan_.inputs[i];
      for (int axis = 0; axis < input.type.rank(); ++axis) {
        const Dim& dim = input.type.shape[axis];
        const Atom* symbol = dim.as_symbol();
        if (symbol == nullptr) {
          continue;
        }
        const Expr extent = b_.load(kIndex, extent_field(scope_.inputs(), i, axis));
        if (!scope_.has_value(dim)) {
          scope_.assign(dim, extent);
          continue;
        }
        fail_if(not_equal(extent, scope_.evaluate(dim)),
                fmt::format("axis {} of input '{}' differs from another axis named '{}'", axis,
                            input.name, symbol->name));
      }
    }
  }

  void describe_outputs() {
    for (size_t i = 0; i < plan_.outputs.size(); ++i) {
      const plan::View& view = plan_.outputs[i].view;
      if (plan_.buffers[view.buffer].kind != Buffer::Kind::Output) {
        b_.store(tensor_field(plan_.target, scope_.outputs(), i, offsetof(kiln_tensor, data)),
                 scope_.address(view));
      }
      b_.store(tensor_field(plan_.target, scope_.outputs(), i, offsetof(kiln_tensor, rank)),
               b_.make(kStatus, view.rank()));
      for (int axis = 0; axis < view.rank(); ++axis) {
        b_.store(extent_field(scope_.outputs(), i, axis), scope_.evaluate(view.shape[axis]));
      }
    }
  }

  const plan::Plan& plan_;
  Generation& generation_;
  Program& program_;
  /// The part of a kernel's work that one call does, within the sweeps that are being written.
  double share_of_sweep_ = 1;
  /// A rough total for the steps that have been written.
  int64_t work_ = 0;

  loops::Function entry_;
  loops::Builder b_{entry_};
  /// Within a Share, with the parts that this call does.
  const plan::Share* share_ = nullptr;
  Expr first_part_;
  Expr end_part_;
  Scope scope_;
};

/// An entry that hands its arguments to one of the functions `entries`, as its last one says.
loops::Function dispatch(const std::vector<int64_t>& entries) {
  constexpr int kPointers = 5;
  loops::Function function;
  loops::Builder b(function);
  Exprs arguments;
  for (int i = 0; i < kPointers; ++i) {
    arguments.push_back(b.parameter(kPointer));
  }
  const Expr chosen = b.parameter(kStatus);
  for (int i = 0; i < std::ssize(entries); ++i) {
    const auto call = [&] {
      const Expr status = b.append(loops::Opcode::Call, kStatus, arguments, entries[i]);
      b.return_if(not_equal(status, 0), status);
    };
    b.branch(equal(chosen, i), call, [] {});
  }
  return function;
}

}  // namespace

Program generate_program(std::span<const plan::Plan> plans, int64_t weights_start,
                         bool times_kernels, std::vector<std::string>& messages) {
  Generation generation{weights_start, times_kernels, messages};
  std::vector<loops::Function>& functions = generation.program.module.functions;
  std::vector<int64_t> entries;
  for (const plan::Plan& plan : plans) {
    loops::Function entry = EntryWriter(plan, generation).write();
    entry.name = fmt::format("signature{}", entries.size());
    entries.push_back(std::ssize(functions));
    functions.push_back(std::move(entry));
  }
  if (entries.size() > 1) {
    functions.push_back(dispatch(entries));
  }
  return std::move(generation.program);
}

}  // namespace kiln::kernels
