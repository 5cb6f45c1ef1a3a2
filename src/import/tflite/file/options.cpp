#include "import/tflite/file/options.h"

#include <tflite_wire/model_generated.h>

#include "import/tflite/file/model.h"
#include "import/tflite/file/wire_views.h"
#include "support/error.h"

namespace kiln::tflite {
namespace {

/// Copies the fields that several tables have, wherever `Table` has them.
template <typename Table>
void read_shared_fields(const Table& table, Options& options) {
  if constexpr (requires { table.activation(); }) {
    if (table.activation() < 0 || table.activation() > static_cast<int>(Activation::SignBit)) {
      fail("an operator has the unknown activation {}", table.activation());
    }
    options.activation = static_cast<Activation>(table.activation());
  }
  if constexpr (requires { table.valid(); }) {
    options.valid_padding = table.valid();
    options.strides = {1, table.stride_height(), table.stride_width()};
  }
  if constexpr (requires { table.dilation_width(); }) {
    options.dilations = {1, table.dilation_height(), table.dilation_width()};
  }
  if constexpr (requires { table.bias_type(); }) {
    options.narrow_accumulator = ElementType{table.bias_type()} == ElementType::Int32;
  }
  if constexpr (requires { table.cell_clip(); }) {
    options.cell_clip = table.cell_clip();
    options.projection_clip = table.projection_clip();
  }
  if constexpr (requires { table.align_corners(); }) {
    options.align_corners = table.align_corners();
    options.half_pixel = table.half_pixel();
  }
  if constexpr (requires { table.asymmetric(); }) {
    options.asymmetric = table.asymmetric();
  }
  if constexpr (requires { table.time_major(); }) {
    options.time_major = table.time_major();
  }
  if constexpr (requires { table.merge_outputs(); }) {
    options.merge_outputs = table.merge_outputs();
  }
  if constexpr (requires { table.keep_dims(); }) {
    options.keep_dims = table.keep_dims();
  }
  if constexpr (requires { table.axis(); }) {
    options.axis = table.axis();
  }
  if constexpr (requires { table.mode(); }) {
    options.mode = int32_t{table.mode()};
  }
  if constexpr (requires { table.alpha(); }) {
    options.alpha = table.alpha();
  }
  if constexpr (requires { table.beta(); }) {
    options.beta = table.beta();
  }
  if constexpr (requires { table.subgraph(); }) {
    options.subgraphs = {table.subgraph()};
  }
}

// The fields that only one table has.

template <typename Table>
void read_own_fields(const Table& /*table*/, Options& /*options*/) {}

void read_own_fields(const wire::Conv3dOptions& table, Options& options) {
  options.strides[0] = table.stride_depth();
  options.dilations[0] = table.dilation_depth();
}
void read_own_fields(const wire::PoolOptions& table, Options& options) {
  options.window = {1, table.height(), table.width()};
}
void read_own_fields(const wire::DenseOptions& table, Options& options) {
  options.shuffled_weights = table.shuffled();
}
void read_own_fields(const wire::LstmOptions& table, Options& options) {
  options.basic_cell = table.basic();
}
void read_own_fields(const wire::StridedSliceOptions& table, Options& options) {
  options.masks = {table.begin_mask(), table.end_mask(), table.ellipsis_mask(),
                   table.new_axis_mask(), table.shrink_axis_mask()};
  options.end_is_offset = table.end_is_offset();
}
void read_own_fields(const wire::SvdfOptions& table, Options& options) {
  options.rank = table.rank();
}
void read_own_fields(const wire::AddOptions& table, Options& options) {
  options.power_of_two = table.power_of_two();
}
void read_own_fields(const wire::MatMulOptions& table, Options& options) {
  options.transpose_a = table.transpose_a();
  options.transpose_b = table.transpose_b();
}
void read_own_fields(const wire::GeluOptions& table, Options& options) {
  options.approximate = table.approximate();
}
void read_own_fields(const wire::LocalResponseOptions& table, Options& options) {
  options.radius = table.radius();
  options.bias = table.bias();
}
void read_own_fields(const wire::FakeQuantOptions& table, Options& options) {
  options.lowest = table.lowest();
  options.highest = table.highest();
  options.bits = table.bits();
  options.narrow_range = table.narrow();
}
void read_own_fields(const wire::TwoAxesOptions& table, Options& options) {
  options.batch_axis = table.batch_axis();
}
void read_own_fields(const wire::IntegersOptions& table, Options& options) {
  options.integers = span_of(table.integers());
}
void read_own_fields(const wire::BlockOptions& table, Options& options) {
  options.block = table.block();
}
void read_own_fields(const wire::CumsumOptions& table, Options& options) {
  options.exclusive = table.exclusive();
  options.reverse = table.reverse();
}
void read_own_fields(const wire::BucketizeOptions& table, Options& options) {
  options.boundaries = span_of(table.boundaries());
}
void read_own_fields(const wire::RandomOptions& table, Options& options) {
  options.seeds = {table.seed(), table.second_seed()};
}
void read_own_fields(const wire::VariableOptions& table, Options& options) {
  options.container = bytes_of(table.container());
  options.variable = bytes_of(table.name());
}
void read_own_fields(const wire::HashtableOptions& table, Options& options) {
  options.table = table.number();
}
void read_own_fields(const wire::TwoSubgraphsOptions& table, Options& options) {
  options.subgraphs = {table.first(), table.second()};
}
void read_own_fields(const wire::ScatterOptions& table, Options& options) {
  options.lists = {
      {"update_window_dims", bytes_of(table.update_window_dims())},
      {"inserted_window_dims", bytes_of(table.inserted_window_dims())},
      {"scatter_dims_to_operand_dims", bytes_of(table.scatter_dims_to_operand_dims())}};
  options.index_vector_axis = table.index_vector_dim();
}
void read_own_fields(const wire::SpreadOptions& table, Options& options) {
  options.lists = {{"edge_padding_low", bytes_of(table.low())},
                   {"edge_padding_high", bytes_of(table.high())},
                   {"interior_padding", bytes_of(table.interior())}};
}
void read_own_fields(const wire::WindowBodyOptions& table, Options& options) {
  options.lists = {{"window_dimensions", bytes_of(table.sizes())},
                   {"window_strides", bytes_of(table.strides())},
                   {"base_dilations", bytes_of(table.base_dilations())},
                   {"window_dilations", bytes_of(table.window_dilations())},
                   {"padding", bytes_of(table.padding())}};
}
void read_own_fields(const wire::BlockGatherOptions& table, Options& options) {
  options.lists = {{"offset_dims", bytes_of(table.offset_dims())},
                   {"collapsed_slice_dims", bytes_of(table.collapsed_slice_dims())},
                   {"start_index_map", bytes_of(table.start_index_map())},
                   {"slice_sizes", bytes_of(table.slice_sizes())}};
  options.index_vector_axis = table.index_vector_dim();
}

}  // namespace

Options read_options(const wire::Operator& source) {
  Options options;
  const auto read = [&](const auto* table) {
    if (table != nullptr) {
      read_shared_fields(*table, options);
      read_own_fields(*table, options);
    }
  };
  const auto read_any = [&](const auto*... tables) { (read(tables), ...); };
  read_any(source.options_as_Conv(), source.options_as_Depthwise(), source.options_as_Conv3d(),
           source.options_as_TransposeConv(), source.options_as_Pool(), source.options_as_Dense(),
           source.options_as_MatMul());
  read_any(source.options_as_Svdf(), source.options_as_Rnn(), source.options_as_SequenceRnn(),
           source.options_as_BidirectionalRnn(), source.options_as_Lstm(),
           source.options_as_SequenceLstm(), source.options_as_BidirectionalLstm());
  read_any(source.options_as_Add(), source.options_as_Sub(), source.options_as_Mul(),
           source.options_as_Div(), source.options_as_LeakyRelu(), source.options_as_Gelu(),
           source.options_as_FakeQuant(), source.options_as_Bucketize());
  read_any(source.options_as_Softmax(), source.options_as_LocalResponse(),
           source.options_as_L2Norm(), source.options_as_Reduce(), source.options_as_Cumsum(),
           source.options_as_SparseEmbedding(), source.more_options_as_ReduceWindow());
  read_any(source.options_as_Concat(), source.options_as_Reshape(), source.options_as_Squeeze(),
           source.options_as_Pack(), source.options_as_Unpack(), source.options_as_Gather(),
           source.options_as_StridedSlice(), source.options_as_MirrorPad(),
           source.options_as_OneHot(), source.options_as_ReverseSequence(),
           source.options_as_SpaceToDepth(), source.options_as_DepthToSpace(),
           source.options_as_ResizeBilinear(), source.options_as_ResizeNearest());
  read_any(source.options_as_If(), source.options_as_While(), source.options_as_CallOnce(),
           source.options_as_Variable(), source.options_as_Hashtable(), source.options_as_Random(),
           source.more_options_as_Composite());
  read_any(source.more_options_as_Scatter(), source.more_options_as_Spread(),
           source.more_options_as_WindowBody(), source.more_options_as_BlockGather(),
           source.more_options_as_BitGenerator());
  return options;
}

}  // namespace kiln::tflite
