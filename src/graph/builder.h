#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "graph/graph.h"
#include "support/error.h"

namespace kiln {

/// Computes a node whose inputs are all constants and whose dims are all static. It declines, with
/// nothing, if the result is too large to be worth storing or the node would fail.
using Folder = std::optional<std::vector<Array>> (*)(const Node& node);

/// Thrown where the values of some graph inputs decide a rank, an axis or a table. A caller that
/// has the values can bind them and import again.
class NeedsInputValues : public Error {
 public:
  NeedsInputValues(const std::string& message, std::vector<std::string> inputs)
      : Error(message), inputs(std::move(inputs)) {}
  std::vector<std::string> inputs;
};

/// Appends nodes to a graph, inferring their types and folding what is already known.
///
/// Every method throws Error if its operands do not suit it. What cannot be decided until run time,
/// such as whether two open extents agree, becomes an Assert. Axes may be negative. A method may
/// return an operand or a constant instead of a new node.
class Builder {
 public:
  /// Appends to the graph's body. Without a folder, nothing is computed ahead.
  explicit Builder(Graph& graph, Folder folder = nullptr);
  /// Appends to one region of the graph.
  Builder(Graph& graph, Region& region, Folder folder);
  ~Builder();
  Builder(const Builder&) = delete;
  Builder& operator=(const Builder&) = delete;

  Graph& graph() const { return graph_; }

  /// Names the nodes that are built from now on.
  void set_name(std::string name) { name_ = std::move(name); }
  const std::string& name() const { return name_; }

  /// Appends any op but If and While, as it is: operands are neither reconciled nor checked at run
  /// time. `symbols` are those that the node defines.
  Values append(Op op, Values inputs, std::vector<Dim> symbols = {});

  // The graph's interface.

  /// A symbol for an open extent of an input. The first input that has it defines it.
  Dim new_symbol(std::string name, Bounds bounds);
  /// Each extent is a constant or a symbol.
  Value input(std::string name, Type type);
  void output(std::string name, Value value);

  // Constants and sizes.

  Value constant(Array value, std::shared_ptr<const Quantization> quantization = nullptr);
  Value scalar(DType dtype, double value);
  Value scalar_like(Value like, double value) { return scalar(like.dtype(), value); }
  /// A scalar that is exact in all 64 bits.
  Value integer(DType dtype, int64_t value);
  Value full(DType dtype, const Shape& shape, double value);
  Value iota(DType dtype, const Dim& extent);
  /// A dim as a scalar, and dims as a vector, of any real type.
  Value from_dim(const Dim& dim, DType dtype);
  Value from_dims(const std::vector<Dim>& dims, DType dtype);

  /// The elements of a small integer tensor of static shape. Those known only at run time become
  /// symbols, and a run in which one lies outside `bounds` fails.
  std::vector<Dim> to_dims(Value value, Bounds bounds = {});
  /// The same for a tensor of one element.
  Dim to_dim(Value value, Bounds bounds = {});

  /// The value of a tensor that must be known now. `what` names it in the error, which is a
  /// NeedsInputValues if graph inputs decide it.
  Array require_constant(Value value, std::string_view what) const;
  std::vector<int64_t> require_integers(Value value, std::string_view what) const;
  int64_t require_integer(Value value, std::string_view what) const;

  // Checks. Each throws now if it can never hold, and asserts if it might not.

  /// That every element of a Bool tensor is true. Unlike the others, this always waits for the run.
  void assert_all(Value condition, std::string message);
  /// The same for a condition that the model does not ask for, but that its translation needs.
  void assume_all(Value condition, std::string message);
  void require_equal(const Dim& a, const Dim& b, std::string_view what);
  void require_at_most(const Dim& a, const Dim& b, std::string_view what);
  /// The same tensor with its shape spelled as `shape`, which it must equal.
  Value require_shape(Value value, const Shape& shape, std::string_view what);

  // Elementwise ops, which broadcast as NumPy does.

  /// The shape that they broadcast to, if they do, without their last `kept_axes` axes.
  static Shape common_shape(const Values& operands, int kept_axes = 0);

  Value unary(UnaryKind kind, Value x);
  Value binary(BinaryKind kind, Value a, Value b);
  /// Also takes strings, which it orders by their bytes.
  Value compare(CompareKind kind, Value a, Value b);
  Value select(Value condition, Value if_true, Value if_false);
  /// Drops any quantisation. From Complex64 it takes the real part.
  Value cast(Value x, DType dtype);
  Value lookup(Value x, Value table);

  Value add(Value a, Value b) { return binary(BinaryKind::Add, a, b); }
  Value sub(Value a, Value b) { return binary(BinaryKind::Sub, a, b); }
  Value mul(Value a, Value b) { return binary(BinaryKind::Mul, a, b); }
  Value div(Value a, Value b) { return binary(BinaryKind::Div, a, b); }
  Value min(Value a, Value b) { return binary(BinaryKind::Min, a, b); }
  Value max(Value a, Value b) { return binary(BinaryKind::Max, a, b); }
  Value add(Value a, double b) { return add(a, scalar_like(a, b)); }
  Value sub(Value a, double b) { return sub(a, scalar_like(a, b)); }
  Value mul(Value a, double b) { return mul(a, scalar_like(a, b)); }
  Value div(Value a, double b) { return div(a, scalar_like(a, b)); }
  Value min(Value a, double b) { return min(a, scalar_like(a, b)); }
  Value max(Value a, double b) { return max(a, scalar_like(a, b)); }
  Value clamp(Value x, double lower, double upper) { return min(max(x, lower), upper); }
  Value equal(Value a, Value b) { return compare(CompareKind::Equal, a, b); }
  Value not_equal(Value a, Value b) { return compare(CompareKind::NotEqual, a, b); }
  Value less(Value a, Value b) { return compare(CompareKind::Less, a, b); }
  Value less_equal(Value a, Value b) { return compare(CompareKind::LessEqual, a, b); }
  Value greater(Value a, Value b) { return less(b, a); }
  Value greater_equal(Value a, Value b) { return less_equal(b, a); }
  Value logical_and(Value a, Value b) { return binary(BinaryKind::And, a, b); }
  Value logical_or(Value a, Value b) { return binary(BinaryKind::Or, a, b); }
  Value logical_not(Value x) { return unary(UnaryKind::Not, x); }

  // Movement.

  /// As TensorFlow's Bitcast: a narrower type adds a last axis, and a wider one consumes it.
  /// So Complex64[...] and Float32[..., 2] convert to each other.
  Value bitcast(Value x, DType dtype);
  /// The same integers under another quantisation, or under none.
  Value with_quantization(Value x, std::shared_ptr<const Quantization> quantization);
  /// One extent may be -1, now or at run time, and is then inferred.
  Value reshape(Value x, Shape shape);
  Value expand_dims(Value x, int64_t axis);
  Value squeeze(Value x, const std::vector<int64_t>& axes);
  Value transpose(Value x, std::vector<int> permutation);
  Value move_axis(Value x, int64_t from, int64_t to);
  Value broadcast(Value x, const Shape& shape);
  /// Checks that every read is in range.
  Value slice(Value x, std::vector<Dim> starts, std::vector<int64_t> strides, Shape shape);
  Value slice_axis(Value x, int64_t axis, const Dim& start, const Dim& extent, int64_t stride = 1);
  Value reverse(Value x, const std::vector<int64_t>& axes);
  Value update_slice(Value x, Value update, std::vector<Dim> starts);
  /// Without `fill`, pads with zero, or with the zero point of a quantised tensor.
  Value pad(Value x, std::vector<Dim> before, std::vector<Dim> after, Value fill = {},
            PadMode mode = PadMode::Constant);
  Value concat(Values parts, int64_t axis);
  Value stack(Values parts, int64_t axis);
  /// As TensorFlow's GatherV2, GatherNd and TensorScatter ops. Indices may be of any integer type.
  Value gather(Value data, Value indices, int64_t axis = 0, int batch_axes = 0);
  Value gather_nd(Value data, Value indices, int batch_axes = 0);
  Value scatter_nd(Combiner combiner, Value base, Value indices, Value updates);

  // Contractions and reductions; ops.h has the layouts.

  Value matmul(Value a, Value b, bool transpose_a = false, bool transpose_b = false);
  Value conv(Value x, Value filter, Window window, int64_t groups = 1);
  Value conv_transpose(Value x, Value filter, Window window, Shape extents);
  Value pool(Combiner combiner, Value x, Window window);
  /// Axes may come in any order and repeat.
  Value reduce(Combiner combiner, Value x, const std::vector<int64_t>& axes, bool keep_dims);
  Value reduce_all(Combiner combiner, Value x);
  /// Int64 indices, without the axis.
  Value arg_reduce(Combiner combiner, Value x, int64_t axis);
  Value scan(Combiner combiner, Value x, int64_t axis, bool exclusive = false,
             bool reverse = false);
  Value softmax(Value x, bool logarithm = false);
  Value layer_norm(Value x, float epsilon);
  /// The values and their Int32 indices.
  Values top_k(Value x, const Dim& k, const Dim& skipped = 0);
  /// The Int64 positions of the true elements in the flattened tensor.
  Value non_zero(Value condition);
  Value resize(Value x, op::Resize resize);

  /// A RuntimeCall, whose messages will name the input that its first operand comes from.
  Values call(op::RuntimeCall call, Values inputs);

  // Control flow. The callbacks build with this builder, and values that they make are not valid
  // once they return. A callback may be called several times, or never.

  /// The branches must agree in types and ranks. Extents that differ become new symbols.
  Values if_else(Value condition, FunctionRef<Values()> if_true, FunctionRef<Values()> if_false);
  /// Carried values keep their types and ranks. Where the body changes an extent, the loop is
  /// built again with a symbol in its place.
  Values while_loop(Values initial, FunctionRef<Value(const Values&)> condition,
                    FunctionRef<Values(const Values&)> body);

  // State.

  /// Not of strings.
  int add_state(std::string name, Array initial, StateKind kind = StateKind::Variable);
  Value read_state(int state);
  void write_state(int state, Value value);

 private:
  struct Scope;

  Value append_one(Op op, Values inputs);
  Node& append_node(std::unique_ptr<Node> node);
  /// The results of `node` without appending it, if they are known already.
  std::optional<Values> fold(const Node& node);
  /// Makes the operands suit an elementwise op, leaving their last `kept_axes` axes alone.
  void reconcile(Values& operands, int kept_axes = 0);
  Dim fresh_symbol(Bounds bounds);
  /// The symbols that a visible ReadDims has made of `value`.
  std::optional<std::vector<Dim>> dims_read(Value value) const;
  /// Runs `build` with `region` as the place where nodes go.
  void build_region(Region& region, FunctionRef<Values()> build);
  /// Stops duplicate checks: true the first time that `difference` is seen in a visible scope.
  bool is_new_check(const Dim& difference);
  /// Checks that `difference` is not negative.
  void require_not_negative(const Dim& difference, FunctionRef<std::string()> message);

  Graph& graph_;
  Folder folder_;
  std::string name_;
  std::vector<Scope> scopes_;
};

}  // namespace kiln
