#include "import/tflite/file/model.h"

#include <tflite_wire/model_generated.h>

#include <algorithm>
#include <cstring>

#include "import/tflite/file/wire_views.h"
#include "import/tflite/tflite_source.h"
#include "support/error.h"

namespace kiln::tflite {
namespace {

constexpr uint32_t kSchemaVersion = 3;

void check_index(int64_t index, size_t count, std::string_view what) {
  if (index < 0 || static_cast<size_t>(index) >= count) {
    fail("it refers to {} {}, but has {}", what, index, count);
  }
}

const wire::Model& verify(std::string_view bytes) {
  // Weights beyond the first 2 GiB lie outside the flatbuffer.
  const size_t size = std::min<size_t>(bytes.size(), FLATBUFFERS_MAX_BUFFER_SIZE - 1);
  constexpr flatbuffers::uoffset_t kDepth = 16;
  // A table takes at least four bytes, so only a file that reuses tables has more.
  const auto tables = static_cast<flatbuffers::uoffset_t>(size / 4);
  flatbuffers::Verifier verifier(reinterpret_cast<const uint8_t*>(bytes.data()), size, kDepth,
                                 tables);
  if (!is_tflite(bytes) || !wire::VerifyModelBuffer(verifier)) {
    fail("its {} bytes are not a whole FlatBuffer; it may be truncated", bytes.size());
  }
  return *wire::GetModel(bytes.data());
}

PackedIntegers read_indices(wire::Indices type, const void* table) {
  if (table == nullptr) {
    return {};
  }
  switch (type) {
    case wire::Indices::Indices32:
      return {bytes_of(static_cast<const wire::Indices32*>(table)->values()), sizeof(int32_t)};
    case wire::Indices::Indices16:
      return {bytes_of(static_cast<const wire::Indices16*>(table)->values()), sizeof(uint16_t)};
    case wire::Indices::Indices8:
      return {bytes_of(static_cast<const wire::Indices8*>(table)->values()), sizeof(uint8_t)};
    default:
      return {};
  }
}

Sparsity read_sparsity(const wire::Sparsity& source) {
  Sparsity sparsity{.traversal_order = span_of(source.traversal_order()),
                    .block_axes = span_of(source.block_axes())};
  for (const wire::SparseLevel* level : tables_of(source.levels())) {
    sparsity.levels.push_back({.compressed = level->compressed(),
                               .extent = level->extent(),
                               .segments = read_indices(level->segments_type(), level->segments()),
                               .indices = read_indices(level->indices_type(), level->indices())});
  }
  return sparsity;
}

class ModelReader {
 public:
  explicit ModelReader(Bytes file) : model_{.file = std::move(file)} {}

  Model read() && {
    const wire::Model& source = verify(model_.file.view);
    if (source.version() != kSchemaVersion) {
      fail("it has schema version {}, not {}", source.version(), kSchemaVersion);
    }
    for (const wire::Buffer* buffer : tables_of(source.buffers())) {
      buffers_.push_back(locate(bytes_of(buffer->data()), buffer->offset(), buffer->size()));
    }
    for (const wire::Opcode* opcode : tables_of(source.opcodes())) {
      opcodes_.push_back(read_opcode(*opcode));
    }
    const std::vector<const wire::Subgraph*> subgraphs = tables_of(source.subgraphs());
    subgraph_count_ = subgraphs.size();
    check_index(0, subgraph_count_, "subgraph");
    for (const wire::Subgraph* subgraph : subgraphs) {
      model_.subgraphs.push_back(read_subgraph(*subgraph));
    }
    for (const wire::Signature* signature : tables_of(source.signatures())) {
      model_.signatures.push_back(read_signature(*signature));
    }
    for (const wire::NamedIndex* entry : tables_of(source.metadata())) {
      if (bytes_of(entry->name()) == "TFLITE_METADATA" && entry->index() < buffers_.size()) {
        model_.metadata = buffers_[entry->index()];
      }
    }
    return std::move(model_);
  }

 private:
  struct Opcode {
    std::string_view name;
    bool is_custom = false;
  };

  /// Data lies within the flatbuffer, or else after it. An offset of 1 is only a placeholder.
  std::string_view locate(std::string_view inside, uint64_t offset, uint64_t size) const {
    if (offset <= 1) {
      return inside;
    }
    const std::string_view file = model_.file.view;
    if (offset > file.size() || size > file.size() - offset) {
      fail("it has {} bytes of data at offset {}, beyond its end at {}; it may be truncated", size,
           offset, file.size());
    }
    return file.substr(offset, size);
  }

  Opcode read_opcode(const wire::Opcode& source) {
    const wire::Builtin code{std::max(source.code(), int32_t{source.narrow_code()})};
    if (code == wire::Builtin::CUSTOM) {
      const std::string_view name = bytes_of(source.custom_name());
      return {.name = name.empty() ? "CUSTOM" : name, .is_custom = true};
    }
    if (const std::string_view name = wire::EnumNameBuiltin(code); !name.empty()) {
      return {.name = name};
    }
    model_.invented_names.push_back(
        std::make_shared<std::string>(fmt::format("BUILTIN_{}", static_cast<int32_t>(code))));
    return {.name = *model_.invented_names.back()};
  }

  Tensor read_tensor(const wire::Tensor& source, size_t tensor_count) {
    Tensor tensor{.name = bytes_of(source.name()),
                  .type = ElementType{source.type()},
                  .shape = span_of(source.shape()),
                  .shape_signature = span_of(source.shape_signature()),
                  .has_rank = source.has_rank(),
                  .is_variable = source.is_variable()};
    // Buffer 0 is empty by convention, and some files leave it out.
    if (source.buffer() != 0) {
      check_index(source.buffer(), buffers_.size(), "buffer");
      tensor.data = buffers_[source.buffer()];
    }
    if (source.sparsity() != nullptr) {
      tensor.sparsity = read_sparsity(*source.sparsity());
    }
    if (const wire::Quantization* quantization = source.quantization()) {
      tensor.scales = span_of(quantization->scales());
      tensor.zero_points = {bytes_of(quantization->zero_points()), sizeof(int64_t)};
      tensor.quantized_axis = quantization->axis();
      tensor.has_other_quantization = quantization->scheme_type() != wire::Scheme::NONE;
      if (const wire::Blocks* blocks = quantization->scheme_as_Blocks()) {
        tensor.blocks = {blocks->scales(), blocks->zero_points(), blocks->size()};
        check_index(blocks->scales(), tensor_count, "tensor");
        check_index(blocks->zero_points() == kAbsent ? 0 : blocks->zero_points(), tensor_count,
                    "tensor");
      }
    }
    model_.marks_ranks = model_.marks_ranks || tensor.has_rank;
    return tensor;
  }

  /// Tables may share a list, so the file's size alone does not bound the work of reading them.
  std::span<const int32_t> read_tensor_list(const flatbuffers::Vector<int32_t>* source,
                                            const Subgraph& subgraph, bool may_be_absent) {
    const std::span<const int32_t> indices = span_of(source);
    listed_tensors_ += indices.size();
    if (listed_tensors_ > model_.file.view.size()) {
      fail("its operators list more tensors than a file of its size can hold");
    }
    for (const int32_t index : indices) {
      if (index != kAbsent || !may_be_absent) {
        check_index(index, subgraph.tensors.size(), "tensor");
      }
    }
    return indices;
  }

  Operator read_operator(const wire::Operator& source, const Subgraph& subgraph) {
    check_index(source.opcode(), opcodes_.size(), "operator code");
    const Opcode& opcode = opcodes_[source.opcode()];
    Operator result{
        .op = opcode.name,
        .is_custom = opcode.is_custom,
        .inputs = read_tensor_list(source.inputs(), subgraph, true),
        .outputs = read_tensor_list(source.outputs(), subgraph, true),
        .intermediates = read_tensor_list(source.intermediates(), subgraph, false),
        .options = read_options(source),
        .custom_options = locate(bytes_of(source.custom_options()), source.custom_options_offset(),
                                 source.custom_options_size())};
    for (const int32_t callee : result.options.subgraphs) {
      check_index(callee, subgraph_count_, "subgraph");
    }
    model_.assigns_variables = model_.assigns_variables || result.op == "ASSIGN_VARIABLE";
    return result;
  }

  Subgraph read_subgraph(const wire::Subgraph& source) {
    Subgraph subgraph;
    for (const wire::Tensor* tensor : tables_of(source.tensors())) {
      subgraph.tensors.push_back(read_tensor(*tensor, source.tensors()->size()));
    }
    subgraph.inputs = read_tensor_list(source.inputs(), subgraph, false);
    subgraph.outputs = read_tensor_list(source.outputs(), subgraph, false);
    for (const wire::Operator* entry : tables_of(source.operators())) {
      subgraph.operators.push_back(read_operator(*entry, subgraph));
    }
    return subgraph;
  }

  Signature read_signature(const wire::Signature& source) const {
    check_index(source.subgraph(), subgraph_count_, "subgraph");
    const size_t tensor_count = model_.subgraphs[source.subgraph()].tensors.size();
    const auto read_entries = [&](const auto* list) {
      std::vector<SignatureEntry> entries;
      for (const wire::NamedIndex* entry : tables_of(list)) {
        check_index(entry->index(), tensor_count, "tensor");
        entries.push_back({bytes_of(entry->name()), static_cast<int32_t>(entry->index())});
      }
      return entries;
    };
    return {.key = bytes_of(source.key()),
            .subgraph = static_cast<int32_t>(source.subgraph()),
            .inputs = read_entries(source.inputs()),
            .outputs = read_entries(source.outputs())};
  }

  Model model_;
  std::vector<std::string_view> buffers_;
  std::vector<Opcode> opcodes_;
  size_t subgraph_count_ = 0;
  size_t listed_tensors_ = 0;
};

}  // namespace

int64_t PackedIntegers::operator[](size_t index) const {
  int64_t value = 0;
  std::memcpy(&value, &bytes[index * width], width);
  return value;
}

bool is_tflite(std::string_view bytes) {
  constexpr size_t kHeaderSize = 8;
  return bytes.size() >= kHeaderSize && wire::ModelBufferHasIdentifier(bytes.data());
}

Model read_model(Bytes file) {
  if (reinterpret_cast<uintptr_t>(file.view.data()) % alignof(int64_t) != 0) {
    file = Bytes::from_string(std::string(file.view));
  }
  return ModelReader(std::move(file)).read();
}

}  // namespace kiln::tflite
