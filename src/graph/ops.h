#pragma once

// The operations of the graph IR. Each comment is the op's contract: the reference interpreter
// and the kernels both implement exactly this.
//
// Complex64 is only moved and bitcast; its arithmetic is spelled out on pairs of floats. Float16
// and BFloat16 compute in float32 and round each op's result once. Integers wrap. Strings are only
// moved and selected, and routines do all else.

#include <string>
#include <variant>
#include <vector>

#include "graph/routine.h"
#include "graph/type.h"
#include "kiln/array.h"

namespace kiln {

enum class UnaryKind : uint8_t {
  // Any number.
  Abs,
  Neg,
  // Integers; Not also takes Bool.
  Not,
  CountLeadingZeros,
  CountOnes,
  // Floats.
  Floor,
  Ceil,
  Trunc,
  RoundEven,
  RoundAway,
  Sqrt,
  Rsqrt,
  Exp,
  Expm1,
  Log,
  Log1p,
  Tanh,
  Sigmoid,
  Erf,
  Erfc,
  Sin,
  Cos,
  Tan,
  Asin,
  Acos,
  Atan,
  Atanh,
  Sinh,
  Cosh,
  Asinh,
  Acosh,
  Lgamma,
};

enum class BinaryKind : uint8_t {
  // Any number. An integer divisor of zero gives zero (the builder asserts against it first).
  Add,
  Sub,
  Mul,
  Div,       ///< Truncates integers.
  FloorDiv,  ///< floor(a / b).
  Rem,       ///< Has the sign of a.
  FloorMod,  ///< Has the sign of b.
  Pow,       ///< A negative integer exponent gives zero.
  Min,       ///< NaN if either is. Also takes Bool.
  Max,
  // Floats.
  Atan2,
  // Integers; the first three also take Bool. A shift count is clamped to 0 .. bits - 1.
  And,
  Or,
  Xor,
  ShiftLeft,
  ShiftRight,  ///< Arithmetic for signed types.
  // Int16 and Int32, for fixed-point arithmetic.
  RoundingMulHigh,     ///< (a * b + 2^(bits-2)) >> (bits-1), computed wide and then saturated.
  RoundingShiftRight,  ///< a / 2^b, ties away from zero.
};

enum class CompareKind : uint8_t { Equal, NotEqual, Less, LessEqual };

/// How values are combined. Min and Max give NaN if any value is, and on Bool mean "all" and "any".
/// Of no values, they give the type's highest and lowest value (infinite for floats).
enum class Combiner : uint8_t { Sum, Product, Min, Max, Mean, Replace };

enum class PadMode : uint8_t {
  Constant,
  Reflect,    ///< c b | a b c | b a
  Symmetric,  ///< b a | a b c | c b
};

enum class ResizeKind : uint8_t { Nearest, Bilinear };

/// One spatial axis of a sliding window: output o reads input o * stride + tap * dilation - before.
struct WindowAxis {
  int64_t size = 1;
  int64_t stride = 1;
  int64_t dilation = 1;
  Dim before;
  Dim after;

  int64_t span() const { return ((size - 1) * dilation) + 1; }
  /// How many windows fit in an input of this extent.
  Dim output_extent(const Dim& input) const;
  /// Sets TensorFlow's SAME padding for an input of this extent.
  void pad_same(const Dim& input);
  bool operator==(const WindowAxis&) const = default;
};
using Window = std::vector<WindowAxis>;

namespace op {

// Sources.

/// An input of the graph, or a value that a loop carries.
struct Parameter {
  Type type;
  bool operator==(const Parameter&) const = default;
};

struct Constant {
  Array value;
  bool operator==(const Constant&) const = default;
};

/// An integer tensor of static `shape` whose elements are `dims`.
struct DimValues {
  DType dtype;
  std::vector<int64_t> shape;
  std::vector<Dim> dims;
  bool operator==(const DimValues&) const = default;
};

/// (integers) -> nothing. Gives each of the node's symbols the value of one element. Fails if the
/// value is outside the symbol's bounds.
struct ReadDims {
  bool operator==(const ReadDims&) const = default;
};

/// 0, 1, ..., extent - 1.
struct Iota {
  DType dtype;
  Dim extent;
  bool operator==(const Iota&) const = default;
};

// Elementwise ops. Operands align at their last axis, and each extent is the result's or the
// constant 1. They work on stored values: the result has no quantisation.

struct Unary {
  UnaryKind kind;
  bool operator==(const Unary&) const = default;
};

/// Each op rounds on its own: a Mul and an Add are never contracted.
struct Binary {
  BinaryKind kind;
  bool operator==(const Binary&) const = default;
};

struct Compare {
  CompareKind kind;
  bool operator==(const Compare&) const = default;
};

/// (condition, if true, if false)
struct Select {
  bool operator==(const Select&) const = default;
};

/// Converts values. To Bool means "not zero". A float truncates to int32 (to int64 for UInt32 and
/// Int64; directly for UInt64) and then wraps; beyond that range the value is unspecified.
struct Cast {
  DType dtype;
  bool operator==(const Cast&) const = default;
};

/// (8-bit integers, table of 256) -> table[the integer's bits as unsigned].
struct Lookup {
  bool operator==(const Lookup&) const = default;
};

// Movement. These keep the first operand's quantisation.

/// The same bytes under another type of the same size in bytes, which may differ in its
/// quantisation alone.
struct Bitcast {
  Type type;
  bool operator==(const Bitcast&) const = default;
};

struct Reshape {
  Shape shape;
  bool operator==(const Reshape&) const = default;
};

/// Result axis i is input axis permutation[i].
struct Transpose {
  std::vector<int> permutation;
  bool operator==(const Transpose&) const = default;
};

/// Aligned at the last axis. Unlike in elementwise ops, an extent may turn out 1 at run time.
struct Broadcast {
  Shape shape;
  bool operator==(const Broadcast&) const = default;
};

/// result[i] = input[starts + i * strides]. Strides may be negative. All reads are in range.
struct Slice {
  std::vector<Dim> starts;
  std::vector<int64_t> strides;
  Shape shape;
  bool operator==(const Slice&) const = default;
};

/// (input, update): the input, with the block at `starts` replaced. The block is in range.
struct UpdateSlice {
  std::vector<Dim> starts;
  bool operator==(const UpdateSlice&) const = default;
};

/// (input, scalar fill value). Amounts are not negative; mirrored ones reflect at most once.
struct Pad {
  PadMode mode;
  std::vector<Dim> before;
  std::vector<Dim> after;
  bool operator==(const Pad&) const = default;
};

struct Concat {
  int axis;
  bool operator==(const Concat&) const = default;
};

/// (data, Int32 or Int64 indices[batch..., rest..., depth]). Each vector of `depth` indices picks
/// along data's axes from `axis` on; the first `batch_axes` axes of both operands pair up.
/// The result is data.shape[:axis] + rest + data.shape[axis + depth:]. An index out of range fails.
struct Gather {
  int axis;
  int batch_axes;
  bool operator==(const Gather&) const = default;
};

/// (base, Int32 or Int64 indices[rest..., depth], updates[rest..., base.shape[depth:]]). Combines
/// the updates into the base in order; not by Mean. An index out of range fails.
struct Scatter {
  Combiner combiner;
  bool operator==(const Scatter&) const = default;
};

// Contractions. On 8-bit and 16-bit integer operands with a quantised type, they sum
// (a - zero point) * (b - zero point) into plain Int32, or Int64 where the first operand has 16
// bits. Each operand has a single zero point, and padding adds nothing to the sum.

/// (a[..., m, k], b[..., k, n]), each with its last two axes swapped if transposed. Leading axes
/// broadcast as in elementwise ops.
struct MatMul {
  bool transpose_a;
  bool transpose_b;
  bool operator==(const MatMul&) const = default;
};

/// (a[..., k], words[, scales[, zero points]]) -> [..., columns]. A product with constant weights
/// of 2 or 4 bits, which are too many to widen; graph/narrow_weights.h has their layout. Each block
/// of the depth is summed, less its zero point and times its scale, into Float32. `a` has 8 bits
/// and one zero point, or is Float32. Only floats take zero points, and only bytes go without
/// scales, giving Int32.
struct NarrowMatMul {
  int bits;
  int64_t columns;
  bool operator==(const NarrowMatMul&) const = default;
};

/// (input[batch, space..., channels], filter[taps..., channels / groups, outputs]). Output o reads
/// group o / (outputs / groups); a depthwise one has a group for each channel. Padding is zeros.
struct Conv {
  Window window;
  int64_t groups;
  bool operator==(const Conv&) const = default;
};

/// (input[batch, space..., channels], filter[taps..., channels, outputs]). Input i adds to output
/// i * stride + tap * dilation - before, where that lies within `extents`. `after` is not used.
struct ConvTranspose {
  Window window;
  Shape extents;
  bool operator==(const ConvTranspose&) const = default;
};

// Reductions.

/// (input[batch, space..., channels]) by Sum, Mean, Min or Max. Padding takes no part, and does
/// not count in Mean's divisor. An integer Mean truncates.
struct Pool {
  Combiner combiner;
  Window window;
  bool operator==(const Pool&) const = default;
};

/// Reduces `axes`, which ascend, to extent 1; not by Replace. An integer Mean sums in 64 bits and
/// truncates, giving zero for no values.
struct Reduce {
  Combiner combiner;
  std::vector<int> axes;
  bool operator==(const Reduce&) const = default;
};

/// The Int64 index of the first Min or Max along `axis`, which keeps extent 1. NaN counts as the
/// worst value: minus infinity for Max, and infinity for Min.
struct ArgReduce {
  Combiner combiner;
  int axis;
  bool operator==(const ArgReduce&) const = default;
};

/// The running Sum, Product, Min or Max.
struct Scan {
  Combiner combiner;
  int axis;
  bool exclusive;
  bool reverse;
  bool operator==(const Scan&) const = default;
};

/// Along the last axis.
struct Softmax {
  bool logarithm;
  bool operator==(const Softmax&) const = default;
};

/// (x - mean) / sqrt(variance + epsilon) along the last axis.
struct LayerNorm {
  float epsilon;
  bool operator==(const LayerNorm&) const = default;
};

/// -> (values, Int32 indices) of the k largest along the last axis, largest first. Ties keep their
/// order, and NaN counts as smallest. With k as the whole extent, this is a stable sort.
struct TopK {
  Dim k;
  /// How many of the very largest are passed over first.
  Dim skipped;
  bool operator==(const TopK&) const = default;
};

/// (Bool vector) -> the Int64 positions of its true elements. Their count is the node's symbol.
struct NonZero {
  Dim count;
  bool operator==(const NonZero&) const = default;
};

/// (vector of numbers) -> for each element, the Int32 position of the first that equals it. A NaN
/// is its own first.
struct FirstEqual {
  bool operator==(const FirstEqual&) const = default;
};

/// (input[batch, height, width, channels]), as TensorFlow resizes, with coordinates in float32.
/// scale = in / out, or (in - 1) / (out - 1) under `align_corners` where out > 1.
///   Bilinear (Float32 only): x = o * scale, or (o + 0.5) * scale - 0.5 under `half_pixel`; blends
///   the elements at max(floor(x), 0) and min(ceil(x), in - 1) by x - floor(x).
///   Nearest: x = o * scale, or (o + 0.5) * scale under `half_pixel`; takes floor(x), or x rounded
///   with ties away from zero under `align_corners`, limited to in - 1.
struct Resize {
  ResizeKind kind;
  Dim height;
  Dim width;
  bool align_corners;
  bool half_pixel;
  bool operator==(const Resize&) const = default;
};

/// Calls a routine on dense operands. The routine's comment says what they are, and nothing checks
/// that but the composite which makes the call.
struct RuntimeCall {
  Routine routine;
  std::vector<int64_t> settings;
  std::vector<Type> results;
  /// Whether it only finds the sizes that another call's results will have.
  bool measures = false;
  /// The state of a mutable table that it reads or changes, which makes it an effect, or -1.
  int table = -1;
  /// For messages: the input that its first operand comes from, if there is one, and the position
  /// there of its first element.
  std::string origin;
  Dim first_element;
  bool operator==(const RuntimeCall&) const = default;
};

// Control flow. A region may use any value and symbol that is defined before its node. Where an
// extent of a result or a parameter is one of its node's symbols, it takes the extent that arrives.

/// (Bool scalar) -> the results of region 0 if true, else of region 1.
struct If {
  bool operator==(const If&) const = default;
};

/// (initial values) -> final values. While region 0 yields true, region 1 computes the next values.
/// Each region has a parameter for every carried value.
struct While {
  bool operator==(const While&) const = default;
};

// Effects. They keep their order, and only a read may be dropped.

struct ReadState {
  int state;
  Type type;
  bool operator==(const ReadState&) const = default;
};

/// (value) -> nothing.
struct WriteState {
  int state;
  bool operator==(const WriteState&) const = default;
};

/// (Bool scalar) -> nothing. Fails the run with `message` if false.
struct Assert {
  std::string message;
  /// Where this one is false the source model has an answer, and the graph would give another.
  bool is_assumption = false;
  bool operator==(const Assert&) const = default;
};

}  // namespace op

using AnyOp =
    std::variant<op::Parameter, op::Constant, op::DimValues, op::ReadDims, op::Iota, op::Unary,
                 op::Binary, op::Compare, op::Select, op::Cast, op::Lookup, op::Bitcast,
                 op::Reshape, op::Transpose, op::Broadcast, op::Slice, op::UpdateSlice, op::Pad,
                 op::Concat, op::Gather, op::Scatter, op::MatMul, op::NarrowMatMul, op::Conv,
                 op::ConvTranspose, op::Pool, op::Reduce, op::ArgReduce, op::Scan, op::Softmax,
                 op::LayerNorm, op::TopK, op::NonZero, op::FirstEqual, op::Resize, op::RuntimeCall,
                 op::If, op::While, op::ReadState, op::WriteState, op::Assert>;

/// A class of its own only so that copying one is compiled once, which takes seconds.
struct Op : AnyOp {
  using AnyOp::AnyOp;
  Op(const Op& other);
  Op(Op&& other) noexcept;
  Op& operator=(const Op& other);
  Op& operator=(Op&& other) noexcept;
  ~Op();

  bool operator==(const Op& other) const;
};

/// What `combiner` gives for no values, as a scalar.
Array identity_of(Combiner combiner, DType dtype);

}  // namespace kiln
