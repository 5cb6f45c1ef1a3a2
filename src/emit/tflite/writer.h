#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>
#include <unordered_map>
#include <vector>

#include "emit/tflite/file/file.h"
#include "support/function_ref.h"

namespace kiln::emit_tflite {

class Writer;

/// A constant, or a tensor of the subgraph being written or of one that calls it.
struct Tensor {
  Writer* writer = nullptr;
  DType dtype = DType::Float32;
  Shape shape;
  std::optional<Array> constant;
  int subgraph = -1;
  int32_t index = -1;
  /// The tensor that this is a reshape of, if any.
  std::shared_ptr<const Tensor> unreshaped;

  int rank() const { return static_cast<int>(shape.size()); }
  Type type() const { return {dtype, shape}; }
};

using Tensors = std::vector<Tensor>;

/// Appends operators to a file. It checks nothing: the functions that call it know what each kernel
/// takes. An operator that was written before is not written again.
class Writer {
 public:
  Writer(File& file, bool is_for_integers) : file_(file), is_for_integers_(is_for_integers) {}

  /// As in TfliteContents.
  bool is_for_integers() const { return is_for_integers_; }

  /// Names the tensors that are made from now on.
  void set_name(std::string name) { name_ = std::move(name); }

  Tensor constant(Array value);
  Tensor scalar(DType dtype, double value);
  /// A scalar that is exact in all 64 bits.
  Tensor integer(DType dtype, int64_t value);

  Tensor write(Builtin code, const Tensors& inputs, Type result, OperatorOptions options = {});
  Tensors write_several(Builtin code, const Tensors& inputs, const std::vector<Type>& results,
                        OperatorOptions options = {});

  /// A tensor of zeros for a recurrent op to keep its state in.
  Tensor recurrent_state(const Type& type);

  /// Makes a run fail unless every element of a Bool tensor is true.
  void require(const Tensor& condition);
  /// Makes held results depend on the subgraph's checks, so that no interpreter skips those.
  void await_checks(Tensors& results);

  // Sizes, which TFLite holds in 32 bits.

  /// An Int32 vector of the dims, computed at run time where they are open.
  Tensor sizes(const Shape& dims);
  /// The dims as an Int64 vector, which is exact whatever their values.
  Tensor wide_values(const Shape& dims);
  /// Gives a symbol its value, an Int32[1] or an Int64[1].
  void define(const Dim& symbol, Tensor value);
  /// Gives their values to those of the symbols that are extents of `tensor`.
  void define_extents(const std::vector<Dim>& symbols, const Tensor& tensor);

  // Subgraphs. A callback may use any tensor that exists when it is called.

  using Body = FunctionRef<Tensors(const Tensors&)>;

  /// Writes a subgraph that no other calls with tensors, and returns its index.
  int subgraph(const std::vector<Type>& parameters, Body body);
  Tensors if_else(const Tensor& condition, const std::vector<Type>& results, Body if_true,
                  Body if_false);
  /// `types` are those of the carried values, with an open extent wherever one changes.
  Tensors while_loop(const Tensors& initial, const std::vector<Type>& types, Body condition,
                     Body body);

 private:
  /// A subgraph that is being written.
  struct Scope {
    int subgraph = 0;
    /// The tensors of calling subgraphs that it reads, which are its last inputs.
    Tensors captured;
    std::map<std::pair<int, int32_t>, int32_t> captured_at;
    std::map<std::tuple<int, DType, std::vector<int64_t>>, int32_t> constants;
    std::map<std::tuple<Builtin, std::vector<int32_t>, DType, OperatorOptions>,
             std::vector<int32_t>>
        written;
    std::unordered_multimap<uint64_t, std::pair<Dim, Tensor>> sizes;
    /// A Float32 zero that all the subgraph's checks have a part in, if it has any.
    std::optional<Tensor> checked;
  };

  struct Symbol {
    Tensor value;
    double largest;
  };

  /// In doubles, which do not overflow.
  struct Interval {
    double lower;
    double upper;

    bool fits_int32() const;
  };

  enum class Role : uint8_t { Plain, Branch, LoopBody };

  Subgraph& current() { return file_.subgraphs[scopes_.back().subgraph]; }
  int32_t add_tensor(const Type& type);
  Tensor tensor_at(int32_t index, const Type& type);
  /// The tensor's index in the current subgraph.
  int32_t place(const Tensor& tensor);
  int intern(const Array& value);

  /// A vector of one element. As Int32, it is the dim's lowest 32 bits.
  Tensor evaluate(const Dim& dim, DType dtype);
  Tensor evaluate(const Atom& atom);
  /// An Int32[1]. A value that is too large gives the nearest that is not.
  Tensor size(const Dim& dim);
  /// The range of the dim, given how wide its symbols are.
  Interval interval_of(const Dim& dim);
  Interval interval_of(const Atom& atom);

  /// Its inputs are the parameters and then `captured`, to which it adds what else it reads. A
  /// loop's body hands those on as its last outputs.
  int write_subgraph(const std::vector<Type>& parameters, Body body, Tensors& captured, Role role);
  /// Keeps the interpreter from checking the shapes within the current subgraph until it runs.
  void defer_preparation();
  /// Gives a finished subgraph unread inputs, for the last `count` of `captured`.
  void add_unread_inputs(int subgraph, const Tensors& captured, size_t count);

  File& file_;
  bool is_for_integers_;
  std::string name_;
  std::vector<Scope> scopes_;
  std::unordered_map<std::string_view, int> constant_with_bytes_;
  std::unordered_map<const Atom*, Symbol> symbols_;
  /// By the atoms' hashes. Formulas share their parts, and would take exponential time without it.
  std::unordered_map<uint64_t, Interval> intervals_;
};

}  // namespace kiln::emit_tflite
