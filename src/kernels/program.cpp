#include "kernels/program.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <unordered_map>

#include "kernels/arithmetic.h"
#include "kernels/generators.h"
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
    generate_map,         generate_reduce,   generate_window,
    generate_contraction, generate_winograd, generate_staged_product,
    generate_attention,   generate_softmax,  generate_layer_norm,
    generate_scan,        generate_scatter,  generate_non_zero,
    generate_top_k,       generate_fill};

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
      : plan_(plan), generation_(generation), program_(generation.program) {}

  /// For the body of a Share in `outer`, which passes what it needs.
  EntryWriter(EntryWriter& outer, const plan::Share& share)
      : plan_(outer.plan_),
        generation_(outer.generation_),
        program_(outer.program_),
        share_of_sweep_(outer.share_of_sweep_),
        outer_(&outer),
        private_bytes_(share.private_bytes) {}

  loops::Function write() {
    session_ = b_.parameter(kPointer);
    arena_ = b_.parameter(kPointer);
    scratch_ = b_.parameter(kPointer);
    inputs_ = b_.parameter(kPointer);
    outputs_ = b_.parameter(kPointer);
    for (int64_t slot = 0; slot < plan_.slot_count; ++slot) {
      slots_.push_back(b_.variable(b_.make(kPointer, 0)));
    }
    read_input_shapes();
    run(plan_.steps);
    describe_outputs();
    return std::move(entry_);
  }

  void operator()(const plan::Kernel& kernel) {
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
        std::max(program_.scratch_bytes, private_bytes_ + frame.scratch_bytes());
    const bool can_fail = std::ranges::count(function.instructions, loops::Opcode::Return,
                                             &loops::Instruction::opcode) > 0;

    const bool is_parallel = kernel.is_parallel && frame.tasks() != 1 && outer_ == nullptr;
    program_.uses_threads = program_.uses_threads || is_parallel;
    const Expr tasks = evaluate(frame.tasks());
    Exprs arguments = is_parallel ? Exprs{session_, tasks}
                                  : Exprs{b_.index(0), tasks, offset(scratch_, private_bytes_)};
    for (const Argument& argument : frame.arguments()) {
      arguments.push_back(argument.view ? address(*argument.view) : evaluate(argument.number));
    }
    const Expr status = b_.append(is_parallel ? loops::Opcode::Parallel : loops::Opcode::Call,
                                  kStatus, arguments, share(std::move(function), kernel));
    if (can_fail) {
      b_.return_if(not_equal(status, 0), status);
    }
    if (generation_.times_kernels) {
      const size_t number = program_.timed.size();
      if (outer_ == nullptr) {
        charge_time(number, 1);
      } else {
        b_.when(is_first_part_, [&] { charge_time(number, 0); });
      }
      program_.timed.push_back(
          {&kernel, static_cast<double>(kernel.multiply_adds) * share_of_sweep_});
    }
  }

  void operator()(const plan::Reserve& step) {
    const int64_t slot = plan_.buffers[step.buffer].place;
    const Expr memory =
        b_.external("kiln_reserve", kPointer, {session_, b_.index(slot), evaluate(step.bytes)});
    b_.return_if(equal(memory, 0), int{KILN_ENTRY_OUT_OF_MEMORY});
    slots_[slot].set(memory);
  }

  void operator()(const plan::ReadDims& step) {
    const Expr source = address(step.source);
    const DType dtype = step.source.dtype;
    for (size_t i = 0; i < step.symbols.size(); ++i) {
      const Expr value =
          convert(b_.load({dtype}, offset(source, i * size_of(dtype))), DType::Int64);
      const Bounds bounds = step.symbols[i].bounds();
      if (bounds.lower != Bounds().lower || bounds.has_upper()) {
        fail_if((value < bounds.lower) | (value > bounds.upper),
                fmt::format("node '{}': a size or an index is out of range", step.name));
      }
      variable_of(*step.symbols[i].as_symbol()).set(value);
    }
  }

  void operator()(const plan::WriteDims& step) {
    const Expr destination = address(step.destination);
    const DType dtype = step.destination.dtype;
    for (size_t i = 0; i < step.dims.size(); ++i) {
      b_.store(offset(destination, i * size_of(dtype)), convert(evaluate(step.dims[i]), dtype));
    }
  }

  void operator()(const plan::AssignDims& step) {
    Exprs values;
    for (const Dim& value : step.values) {
      values.push_back(evaluate(value));
    }
    for (size_t i = 0; i < values.size(); ++i) {
      variable_of(*step.symbols[i].as_symbol()).set(values[i]);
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
    if (outer_ == nullptr) {
      share_of_sweep_ /= static_cast<double>(std::max<int64_t>(plan::estimate(step.count), 1));
    }
    b_.loop(evaluate(step.count), [&](Expr index) {
      variable_of(*step.index.as_symbol()).set(index);
      run(step.body);
    });
    share_of_sweep_ = outer_share;
  }

  /// Kernels are timed in the first part, and count as called once.
  void operator()(const plan::Share& step) {
    const Expr total = evaluate(step.total);
    const Expr parts = minimum(b_.external("kiln_count_threads", kIndex, {session_}), total);
    const size_t first_timed = program_.timed.size();
    EntryWriter inner(*this, step);
    inner.write_parts(step, parts, total);
    work_ += inner.work_;
    std::vector<loops::Function>& functions = program_.module.functions;
    inner.entry_.name = fmt::format("share{}", functions.size());
    functions.push_back(std::move(inner.entry_));
    program_.uses_threads = true;
    b_.when(parts > 0, [&] {
      const Expr status =
          b_.append(loops::Opcode::Parallel, kStatus, joined({session_, parts}, inner.passed_),
                    std::ssize(functions) - 1);
      b_.return_if(not_equal(status, 0), status);
    });
    for (size_t number = first_timed; number < program_.timed.size(); ++number) {
      charge_time(number, 1);
    }
  }

 private:
  void write_parts(const plan::Share& step, Expr outer_parts, Expr outer_total) {
    const Expr first = b_.parameter(kIndex);
    const Expr end = b_.parameter(kIndex);
    scratch_ = b_.parameter(kPointer);
    session_ = pass(outer_->session_);
    const Expr parts = pass(outer_parts);
    const Expr total = pass(outer_total);
    is_first_part_ = equal(first, 0);
    variable_of(*step.begin.as_symbol()).set(quotient(total * first, parts));
    variable_of(*step.end.as_symbol()).set(quotient(total * end, parts));
    run(step.body);
  }

  /// A parameter that has this value of the outer function.
  Expr pass(Expr value) {
    passed_.push_back(value);
    return b_.parameter(value.type());
  }

  void charge_time(size_t kernel, int64_t calls) {
    b_.external("kiln_charge_time", kStatus, {session_, b_.index(kernel), b_.index(calls)});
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
      fail_if(not_equal(b_.external("kiln_poll", kStatus, {session_}), 0), "interrupted");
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

  Expr is_true(const plan::View& condition) { return b_.load({DType::Bool}, address(condition)); }

  static Expr field(Expr tensors, int64_t number, size_t member) {
    return offset(tensors, (number * sizeof(kiln_tensor)) + member);
  }

  static Expr extent_field(Expr tensors, int64_t number, int axis) {
    return field(tensors, number, offsetof(kiln_tensor, shape) + (axis * sizeof(int64_t)));
  }

  Expr address(const plan::View& view) {
    const Expr base = start_of(view.buffer);
    return offset(base, evaluate(view.offset));
  }

  Expr start_of(int number) {
    const Buffer& buffer = plan_.buffers[number];
    if (buffer.kind == Buffer::Kind::Weights) {
      return offset(b_.data(), generation_.weights_start + buffer.place);
    }
    if (buffer.kind == Buffer::Kind::Private) {
      return offset(scratch_, buffer.place);
    }
    if (outer_ != nullptr) {
      Expr& start = passed_buffers_[number];
      return start ? start : start = pass(outer_->start_of(number));
    }
    if (buffer.kind == Buffer::Kind::Input || buffer.kind == Buffer::Kind::Output) {
      const Expr tensors = buffer.kind == Buffer::Kind::Input ? inputs_ : outputs_;
      return b_.load(kPointer, field(tensors, buffer.place, offsetof(kiln_tensor, data)));
    }
    return buffer.kind == Buffer::Kind::Growing ? slots_[buffer.place].get()
                                                : offset(arena_, buffer.place);
  }

  Expr value_of(const Atom& symbol) {
    if (outer_ == nullptr || symbols_.contains(&symbol)) {
      return variable_of(symbol).get();
    }
    Expr& value = passed_symbols_[&symbol];
    return value ? value : value = pass(outer_->value_of(symbol));
  }

  loops::Variable variable_of(const Atom& symbol) {
    const auto [entry, is_new] = symbols_.try_emplace(&symbol);
    return is_new ? entry->second = b_.variable(kIndex) : entry->second;
  }

  Expr evaluate(const Dim& dim) {
    std::unordered_map<const Atom*, Expr> known;
    return evaluate(dim, known);
  }

  Expr evaluate(const Dim& dim, std::unordered_map<const Atom*, Expr>& known) {
    Expr sum = b_.index(dim.offset());
    for (const Term& term : dim.terms()) {
      Expr product = b_.index(term.coefficient);
      for (const auto& atom : term.factors) {
        if (!known.contains(atom.get())) {
          const Expr value = evaluate(*atom, known);
          known[atom.get()] = value;
        }
        product = product * known[atom.get()];
      }
      sum = sum + product;
    }
    return sum;
  }

  Expr evaluate(const Atom& atom, std::unordered_map<const Atom*, Expr>& known) {
    if (atom.kind == Atom::Kind::Symbol) {
      return value_of(atom);
    }
    const Expr a = evaluate(atom.left, known);
    const Expr b = evaluate(atom.right, known);
    switch (atom.kind) {
      case Atom::Kind::Min:
        return minimum(a, b);
      case Atom::Kind::Max:
        return maximum(a, b);
      case Atom::Kind::Broadcast:
        return select(equal(a, 1), b, a);
      default:
        return atom.left.bounds().lower >= 0 && atom.right.bounds().lower > 0
                   ? quotient(a, b)
                   : divide_integers(BinaryKind::FloorDiv, a, b);
    }
  }

  /// The runtime has checked ranks, fixed extents and limits.
  void read_input_shapes() {
    for (size_t i = 0; i < plan_.inputs.size(); ++i) {
      const plan::Port& input = plan_.inputs[i];
      for (int axis = 0; axis < input.type.rank(); ++axis) {
        const Atom* symbol = input.type.shape[axis].as_symbol();
        if (symbol == nullptr) {
          continue;
        }
        const Expr extent = b_.load(kIndex, extent_field(inputs_, i, axis));
        if (!symbols_.contains(symbol)) {
          variable_of(*symbol).set(extent);
          continue;
        }
        fail_if(not_equal(extent, variable_of(*symbol).get()),
                fmt::format("axis {} of input '{}' differs from another axis named '{}'", axis,
                            input.name, symbol->name));
      }
    }
  }

  void describe_outputs() {
    for (size_t i = 0; i < plan_.outputs.size(); ++i) {
      const plan::View& view = plan_.outputs[i].view;
      if (plan_.buffers[view.buffer].kind != Buffer::Kind::Output) {
        b_.store(field(outputs_, i, offsetof(kiln_tensor, data)), address(view));
      }
      b_.store(field(outputs_, i, offsetof(kiln_tensor, rank)), b_.make(kStatus, view.rank()));
      for (int axis = 0; axis < view.rank(); ++axis) {
        b_.store(extent_field(outputs_, i, axis), evaluate(view.shape[axis]));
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
  Expr session_;
  Expr arena_;
  Expr scratch_;
  Expr inputs_;
  Expr outputs_;
  std::vector<loops::Variable> slots_;
  std::unordered_map<const Atom*, loops::Variable> symbols_;

  // Within a Share. The thread's scratch memory starts with the Private buffers.
  EntryWriter* outer_ = nullptr;
  int64_t private_bytes_ = 0;
  Expr is_first_part_;
  Exprs passed_;
  std::unordered_map<int, Expr> passed_buffers_;
  std::unordered_map<const Atom*, Expr> passed_symbols_;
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
