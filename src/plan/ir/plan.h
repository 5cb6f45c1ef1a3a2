#pragma once

// The plan: a program of kernels over buffers, with every choice for one target already made.

#include <string>
#include <variant>
#include <vector>

#include "graph/graph.h"
#include "plan/ir/view.h"
#include "target/target.h"

namespace kiln::plan {

struct Buffer {
  enum class Kind : uint8_t {
    Temporary,  ///< In the arena. A few bytes past its end may be read.
    Growing,    ///< A temporary whose size has no useful bound, in a slot of the session.
    Private,    ///< A temporary of one thread, within a Share.
    State,      ///< At the start of the arena. These too may be read past their end.
    Weights,    ///< In the library's read-only data.
    Input,
    Output,
  };
  Kind kind = Kind::Temporary;
  Dim bytes;
  /// The offset in the arena, the weights or a thread's memory, or the number of the slot, the
  /// input or the output.
  int64_t place = 0;
  /// For Weights, and the initial value for State.
  Array content;
  /// Whether its size differs from one writer to the next, so that each reserves it.
  bool is_resized = false;
  /// Whether these Weights lie outside the library. `place` then numbers them in its host's table.
  bool is_lent = false;

  bool may_read_past() const { return kind <= Kind::State; }
};

/// Elementwise ops fused into one computation. Its value is that of the last term.
struct Expression {
  struct Term {
    /// Gathered is a Gather along one axis. Its data, without that axis, and its indices are two
    /// loads in a row, and its `table` is the axis itself.
    enum class Kind : uint8_t { Anchor, Load, Scalar, Apply, Gathered };
    Kind kind;
    DType dtype;
    /// For Load and Gathered, the index in `loads`; for a Lookup, that in `tables`.
    int source = 0;
    /// The constant of a Scalar, or the op of an Apply, whose operands are earlier terms.
    const Node* node = nullptr;
    std::vector<int> operands;
    int table = 0;
  };
  std::vector<Term> terms;
  /// Each has the shape of the expression.
  std::vector<View> loads;
  std::vector<View> tables;
};

/// What computes a kernel's anchor, the value that its epilogue starts from.
enum class Algorithm : uint8_t {
  /// Each element on its own. The anchor is absent, or an Iota, Gather, ArgReduce or Resize.
  Map,
  /// The prologue is [kept axes..., reduced axes...], and the output has the kept ones.
  Reduce,
  /// Depthwise convolution and pooling. Inputs: the padded image, and any filter[taps...,
  /// channels]. A filter of bytes is packed, with a panel for each vector of channels.
  Window,
  /// Matrix products and other convolutions. The output is [batch..., rows..., columns]. Inputs:
  /// a[batch..., rows..., depth...], and b[batch..., depth..., columns] or packed[batch..., all].
  Contraction,
  /// A convolution of up to 3x3 taps in Float32 or Int16. Inputs: the padded image, the transformed
  /// and packed filter, and in Float32 the taps that cannot be read from that.
  Winograd,
  /// A Contraction with packed weights, whose rows are first copied into the form that its
  /// instruction reads. The last depth axis is dense.
  Staged,
  /// softmax(prologue(q k)) v in Float32. Inputs: q[batch..., rows, depth], k[batch..., depth,
  /// keys] and v[batch..., keys, columns]. The prologue is [batch..., rows, keys], and its anchor
  /// is q k.
  Attention,
  /// A NarrowMatMul, with that op's inputs. The first and the output have a last row axis, and
  /// tiles end with it.
  Narrow,
  /// A Float32 product of a few rows, whose vectors run along the depth. Inputs: a[batch..., rows,
  /// depth] and b[batch..., columns, depth].
  Dots,
  /// Input and output are [rows..., columns].
  Softmax,
  LayerNorm,
  /// Input and output are dense, as [outer, scanned, inner].
  Scan,
  /// Inputs: dense indices[count, depth] and updates[count, inner]. Changes its dense output.
  Scatter,
  /// Outputs: the positions, and their count.
  NonZero,
  /// Dense Int64 keys[rows, columns] to dense Int32 indices[rows, k]. A second output, if any, is
  /// Int64 [rows, 2 * columns] to sort in.
  TopK,
  /// Dense Int64 keys to dense positions. The second output is Int64 [3 * keys] to work in.
  FirstEqual,
  /// Writes its scalar input all over each output.
  Fill,
  /// Calls a routine. All are dense. The inputs start with its kiln_routine_call and the plan's
  /// constant texts, and the outputs end with any table's state.
  Routine,
};

/// How a kernel divides its work. Each algorithm reads only the fields that concern it.
struct Tiling {
  /// A register tile: rows or pixels, by vectors of columns or channels.
  int rows = 1;
  int vectors = 1;
  /// The register tiles that are computed with one panel of columns before the next panel.
  int64_t block = 1;
  /// Whether tiles end with the last row axis, so that rows within a tile are evenly spaced.
  bool by_lines = false;
  /// Whether weights are in panels, in the order in which they are read.
  bool is_packed = false;
  /// Whether a line of open length has code for tiles of every height. If not, the rows that are
  /// left over go one by one.
  bool has_every_height = false;
  /// How many of a panel's tiles share the fetching of the next panel into the cache. With open
  /// rows, the fewest that do.
  int64_t prefetching_tiles = 0;
  /// Whether steps in which a panel has only zeros are left out of it. A third input then has a
  /// row of Int32 for each panel; see plan/tile/skip_zeros.h.
  bool skips_zeros = false;
  /// The instruction of the inner loop.
  Multiply multiply;
  /// Whether two neighbouring lanes share a column, and each sums every other step. A row then
  /// takes half the loads, and columns fill half vectors. A float that is left over at the end of a
  /// run goes to both lanes, with half its weight.
  bool is_paired = false;
  /// The bfloat16 numbers whose sum stands for each Float32 operand.
  int parts = 1;
  int batch_axes = 0;
  int depth_axes = 0;
  /// Whether vectors run along the last reduced axis and not the last kept one.
  bool along_reduced = false;
  /// The lines of a packed window that are summed side by side: one, or all.
  int64_t lines_at_once = 1;
  /// The edge of a Winograd output tile.
  int edge = 0;
};

struct Kernel {
  Algorithm algorithm = Algorithm::Map;
  /// The source node that it is named after.
  std::string name;
  const Node* anchor = nullptr;
  std::vector<View> inputs;
  std::vector<View> outputs;
  Expression prologue;
  /// Has the shape of the first output. Empty for the algorithms from Scan on, and for Softmax.
  Expression epilogue;
  Tiling tiling;
  /// For Algorithm::Routine.
  Routine routine{};
  bool is_parallel = false;
  /// Over all its calls in a Sweep; zero where that is not known.
  int64_t multiply_adds = 0;
  /// Whether this copy hands a value to the next iteration of a loop.
  bool is_back_edge = false;
  /// Whether this copy hands a value out of a branch.
  bool is_branch_result = false;
  /// Whether this copy is from an input to an output that the caller may have put in its place.
  bool may_be_in_place = false;
};

struct Step;
using Steps = std::vector<Step>;

/// Makes a Growing buffer at least this large.
struct Reserve {
  int buffer;
  Dim bytes;
  bool keeps_content = false;
};

/// Gives symbols the values of a dense tensor, and fails if one is out of its bounds.
struct ReadDims {
  View source;
  std::vector<Dim> symbols;
  std::string name;
};

struct WriteDims {
  View destination;
  std::vector<Dim> dims;
};

/// Evaluates all values, then gives them to the symbols.
struct AssignDims {
  std::vector<Dim> symbols;
  std::vector<Dim> values;
};

struct Check {
  View condition;
  std::string message;
};

struct Branch {
  View condition;
  Steps if_true;
  Steps if_false;
};

struct Repeat {
  Steps test;
  View condition;
  Steps body;
};

/// Runs `body` with the symbol `index` counting from 0 to `count` - 1.
struct Sweep {
  Dim index;
  Dim count;
  Steps body;
  /// The buffers that the body fills bit by bit, and which so must last through all iterations.
  std::vector<View> kept;
};

/// Divides the numbers below `total` among the threads. Each runs `body` once by itself, with the
/// symbols `begin` and `end` set to its part, which is not empty.
struct Share {
  Dim begin;
  Dim end;
  Dim total;
  Steps body;
  /// The buffers that the threads write, which must last from the first's start to the last's end.
  std::vector<View> kept;
  /// What the Private buffers of the body take.
  int64_t private_bytes = 0;
};

struct Step {
  std::variant<Kernel, Reserve, ReadDims, WriteDims, AssignDims, Check, Branch, Repeat, Sweep,
               Share>
      action;
};

struct Port {
  std::string name;
  Type type;
  /// Dense. An output of open shape is not in an Output buffer: the caller is pointed to it.
  View view;
  /// For an output, the input whose memory it may be given, or -1.
  int updated_input = -1;
};

struct Plan {
  Target target;
  /// The graph in the form that the kernels implement. It owns the nodes that they refer to.
  Graph graph;
  std::vector<Port> inputs;
  std::vector<Port> outputs;
  std::vector<Buffer> buffers;
  Steps steps;
  int64_t arena_bytes = 0;
  int64_t state_bytes = 0;
  int64_t weight_bytes = 0;
  int64_t slot_count = 0;
  /// The first of the slots in which routines keep a run's strings, if it calls any.
  std::optional<int64_t> text_slot;

  int add_buffer(Buffer buffer);
  /// A dense view of a new buffer.
  View add_temporary(DType dtype, const Shape& shape);
  View add_weights(const Array& content);
  Dim new_symbol(const std::string& name, Bounds bounds);
};

/// A Temporary, or a Growing buffer if the size has no useful bound.
Buffer make_temporary(const Dim& bytes);

/// The views that the step itself reads or writes, without those of the steps within it.
std::vector<View*> views_of(Step& step);

/// The first output and the loads of the epilogue, which all have one shape.
std::vector<View*> result_views(Kernel& kernel);

/// Whether the kernel may fail on its data, as for an index that is out of range.
bool checks_indices(const Kernel& kernel);

/// Whether a Map without an anchor reads a tensor whose columns, not its rows, are dense.
bool is_transposing(const Kernel& kernel);

/// The extents that an untiled Conv or MatMul sums over.
std::span<const Dim> depth_of(const Kernel& kernel);

/// The kernel that copies one view to another of the same shape.
Kernel copy_kernel(const View& from, const View& to, std::string name);

/// The kernel of a step that only copies one view to another, or else null.
const Kernel* as_copy(const Step* step);

/// A size for a cost model to use: the dim's value for small, usual values of its symbols.
int64_t estimate(const Dim& dim);

std::string name_of(const Kernel& kernel);
std::string to_string(const Plan& plan);

}  // namespace kiln::plan
