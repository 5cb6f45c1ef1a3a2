#include "emit/tflite/file/metadata.h"

#include <algorithm>
#include <array>

#include "support/error.h"

namespace kiln::emit_tflite {
namespace {

using flatbuffers::Table;
using Link = flatbuffers::Offset<void>;

/// The entries that refer to the original's operators, tensors or buffers, or to its converter.
constexpr std::array<std::string_view, 8> kOutdated{
    "COMPRESSION_METADATA",       "CONVERSION_METADATA",
    "OfflineMemoryAllocation",    "buffer_location",
    "keep_stablehlo_constant",    "min_runtime_version",
    "model_control_dependencies", "reduced_precision_support"};

/// The entry that describes the model and its tensors, and the identifier of its FlatBuffer.
constexpr std::string_view kNotes = "TFLITE_METADATA";
constexpr const char* kNotesIdentifier = "M001";

// The numbers of fields, in the notes on a model and in those on a subgraph.
constexpr size_t kSubgraphs = 3;
constexpr size_t kInputs = 2;
constexpr size_t kOutputs = 3;
constexpr size_t kInputGroups = 7;
constexpr size_t kOutputGroups = 8;

/// Writes new notes on the model and its subgraphs, in front of the old FlatBuffer. Every field of
/// those two tables is a link, so all that they lead to is kept without knowing its schema.
class Rearranger {
 public:
  explicit Rearranger(std::string_view notes) : notes_(notes), verifier_(start(), notes_.size()) {
    out_.PreAlign(notes_.size(), sizeof(int64_t));
    out_.PushBytes(start(), notes_.size());
    start_link_ = out_.GetSize();
  }

  std::string run(const std::map<int, TfliteOrigin>& origins) {
    std::vector<size_t> model = fields_of(follow(0));
    const std::vector<size_t> described = elements_of(model, kSubgraphs);
    std::vector<Link> subgraphs;
    for (const auto& [index, origin] : origins) {
      if (origin.subgraph < std::ssize(described)) {
        subgraphs.resize(index, table({}));
        subgraphs.push_back(subgraph(fields_of(described[origin.subgraph]), origin));
      }
    }
    std::vector<Link> fields = links_to(model);
    fields.resize(std::max(fields.size(), kSubgraphs + 1));
    fields[kSubgraphs] = out_.CreateVector(subgraphs).Union();
    out_.Finish(table(fields), kNotesIdentifier);
    return {reinterpret_cast<const char*>(out_.GetBufferPointer()), out_.GetSize()};
  }

 private:
  const uint8_t* start() const { return reinterpret_cast<const uint8_t*>(notes_.data()); }

  static void require_whole(bool holds) {
    if (!holds) {
      fail("the model's metadata is damaged");
    }
  }

  /// Where the link at a position of the old notes leads.
  size_t follow(size_t position) {
    const size_t distance = verifier_.VerifyOffset(position);
    require_whole(distance != 0);
    return position + distance;
  }

  /// Where each field of a table leads, or zero where it is absent.
  std::vector<size_t> fields_of(size_t position) {
    const auto* source = reinterpret_cast<const Table*>(start() + position);
    require_whole(source->VerifyTableStart(verifier_) && verifier_.EndTable());
    std::vector<size_t> fields;
    const size_t end = flatbuffers::ReadScalar<flatbuffers::voffset_t>(source->GetVTable());
    for (size_t slot = flatbuffers::FieldIndexToOffset(0); slot < end; slot += 2) {
      const size_t offset = source->GetOptionalFieldOffset(slot);
      fields.push_back(offset == 0 ? 0 : follow(position + offset));
    }
    return fields;
  }

  /// The tables of the list that is one of the fields.
  std::vector<size_t> elements_of(const std::vector<size_t>& fields, size_t number) {
    constexpr size_t kWord = sizeof(flatbuffers::uoffset_t);
    std::vector<size_t> elements;
    if (const size_t list = number < fields.size() ? fields[number] : 0; list != 0) {
      require_whole(verifier_.VerifyVectorOrString(start() + list, kWord));
      elements.resize(flatbuffers::ReadScalar<flatbuffers::uoffset_t>(start() + list));
      for (size_t i = 0; i < elements.size(); ++i) {
        elements[i] = follow(list + (kWord * (i + 1)));
      }
    }
    return elements;
  }

  std::vector<Link> links_to(const std::vector<size_t>& positions) const {
    std::vector<Link> links;
    links.reserve(positions.size());
    for (const size_t position : positions) {
      links.emplace_back(position == 0 ? 0 : start_link_ - position);
    }
    return links;
  }

  Link table(const std::vector<Link>& fields) {
    const auto begin = out_.StartTable();
    for (size_t number = 0; number < fields.size(); ++number) {
      out_.AddOffset(flatbuffers::FieldIndexToOffset(number), fields[number]);
    }
    return {out_.EndTable(begin)};
  }

  Link subgraph(const std::vector<size_t>& old, const TfliteOrigin& origin) {
    std::vector<Link> fields = links_to(old);
    fields.resize(std::max(fields.size(), kOutputGroups + 1));
    const auto choose = [&](size_t list, size_t groups, const std::vector<int>& positions) {
      const std::vector<Link> described = links_to(elements_of(old, list));
      std::vector<Link> chosen;
      size_t kept = 0;
      for (const int position : positions) {
        const bool is_described = position >= 0 && position < std::ssize(described);
        chosen.push_back(is_described ? described[position] : table({}));
        kept += is_described ? 1 : 0;
      }
      fields[list] = out_.CreateVector(chosen).Union();
      // A group may name a tensor that is gone.
      fields[groups] = kept < described.size() ? Link() : fields[groups];
    };
    choose(kInputs, kInputGroups, origin.inputs);
    choose(kOutputs, kOutputGroups, origin.outputs);
    return table(fields);
  }

  /// A copy, since the notes may lie at any alignment in the file.
  std::string notes_;
  flatbuffers::Verifier verifier_;
  flatbuffers::FlatBufferBuilder out_;
  /// The builder counts from the end of its buffer.
  size_t start_link_ = 0;
};

std::string_view bytes_of(const wire::Buffer& buffer, std::string_view file) {
  if (buffer.offset() > 1) {
    return file.substr(buffer.offset(), buffer.size());
  }
  const auto* data = buffer.data();
  return data == nullptr
             ? std::string_view()
             : std::string_view(reinterpret_cast<const char*>(data->data()), data->size());
}

}  // namespace

void copy_metadata(std::string_view original, const std::map<int, TfliteOrigin>& origins,
                   File& file) {
  const wire::Model& model = *wire::GetModel(original.data());
  if (model.metadata() == nullptr || model.buffers() == nullptr) {
    return;
  }
  size_t total = 0;
  for (const wire::NamedIndex* entry : *model.metadata()) {
    const std::string name = flatbuffers::GetString(entry->name());
    if (entry->index() >= model.buffers()->size() || std::ranges::count(kOutdated, name) > 0) {
      continue;
    }
    const std::string_view bytes = bytes_of(*model.buffers()->Get(entry->index()), original);
    // Entries may share a buffer, so their number alone does not bound the work.
    total += bytes.size() + name.size();
    if (total > std::min<size_t>(2 * original.size(), FLATBUFFERS_MAX_BUFFER_SIZE / 2)) {
      fail("the model's metadata is too large to keep");
    }
    const bool has_notes = name == kNotes && !bytes.empty();
    file.metadata.emplace_back(name,
                               has_notes ? Rearranger(bytes).run(origins) : std::string(bytes));
  }
}

}  // namespace kiln::emit_tflite
