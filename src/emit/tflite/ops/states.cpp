#include "emit/tflite/ops/states.h"

#include "emit/tflite/element_types.h"
#include "emit/tflite/ops/arithmetic.h"
#include "emit/tflite/ops/movement.h"

namespace kiln::emit_tflite {
namespace {

Tensor handle_of(Writer& writer, const State& state) {
  return writer.write(Builtin::VAR_HANDLE, {}, {}, {.variable = state.name});
}

/// 64 random bits, 16 from each of four floats. Without a seed, the kernel takes one from the
/// system.
Tensor draw_seed(Writer& writer, const State& state) {
  // The name only keeps the writer from taking two seeds for one.
  const Tensor fractions = writer.write(Builtin::RANDOM_UNIFORM, {writer.sizes({4})},
                                        {DType::Float32, {4}}, {.variable = state.name});
  const Tensor parts = release(cast(fractions * 0x1p16, DType::Int32), DType::UInt16);
  return bitcast(parts, {DType::Int64, {}});
}

/// Whether the subgraph has run since its variable tensors were cleared. Only recurrent ops can
/// write those. This one remembers its last two inputs, which are ones, and gives the older.
Tensor has_run_before(Writer& writer) {
  const Tensor one = reshape(writer.scalar(DType::Float32, 1), {1, 1});
  const Tensor older = writer.constant(Array::from_doubles(DType::Float32, {1, 2}, {{1, 0}}));
  const Tensor bias = writer.constant(Array(DType::Float32, {1}));
  const Tensor memory = writer.recurrent_state(older.type());
  const Tensor last = writer.write(Builtin::SVDF, {one, one, older, bias, memory}, one.type());
  return reshape(equal(last, one), {});
}

}  // namespace

Tensor read_state(Writer& writer, const State& state) {
  if (state.kind == StateKind::RandomSeed) {
    return draw_seed(writer, state);
  }
  return writer.write(Builtin::READ_VARIABLE, {handle_of(writer, state)},
                      {held_type(state.initial.dtype()), to_shape(state.initial.shape())});
}

void write_state(const State& state, const Tensor& held) {
  held.writer->write_several(Builtin::ASSIGN_VARIABLE, {handle_of(*held.writer, state), held}, {});
}

void write_initial_value(Writer& writer, const State& state) {
  writer.set_name(state.name);
  write_state(state, hold(writer.constant(state.initial)));
}

void follow_resets(Writer& writer, const std::vector<State>& states) {
  std::optional<Tensor> is_kept;
  for (const State& state : states) {
    if (state.kind == StateKind::Recurrent) {
      writer.set_name(state.name);
      is_kept = is_kept ? is_kept : has_run_before(writer);
      const Tensor before = read_state(writer, state);
      write_state(state, select(*is_kept, before, hold(writer.constant(state.initial))));
    }
  }
}

}  // namespace kiln::emit_tflite
