// Readers want an archive's offsets to count from the start of the whole file, and its members
// stored as they were. libzip cannot write an archive behind other data, so its bytes are copied
// and the offsets in its directory are moved.

#include "emit/tflite/file/packed_files.h"

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <optional>
#include <vector>

#include "support/error.h"

namespace kiln::emit_tflite {
namespace {

/// The record that ends an archive, and where its fields are. Only a comment follows it.
namespace end_record {
constexpr std::string_view kMark = "PK\5\6";
constexpr size_t kDirectorySize = 12;
constexpr size_t kDirectoryOffset = 16;
constexpr size_t kCommentSize = 20;
constexpr size_t kSize = 22;
}  // namespace end_record

/// The same for an entry of the directory. A name, extra fields and a comment follow it.
namespace entry {
constexpr std::string_view kMark = "PK\1\2";
constexpr size_t kTailSizes = 28;
constexpr size_t kMemberOffset = 42;
constexpr size_t kSize = 46;
}  // namespace entry

template <typename T>
size_t number_at(std::string_view bytes, size_t position) {
  T value{};
  std::memcpy(&value, bytes.data() + position, sizeof(T));
  return value;
}

std::optional<size_t> find_end_record(std::string_view file) {
  for (size_t comment = 0; comment <= UINT16_MAX && comment + end_record::kSize <= file.size();
       ++comment) {
    const size_t start = file.size() - comment - end_record::kSize;
    if (file.substr(start).starts_with(end_record::kMark) &&
        number_at<uint16_t>(file, start + end_record::kCommentSize) == comment) {
      return start;
    }
  }
  return std::nullopt;
}

void require_whole(bool holds) {
  if (!holds) {
    fail("the archive of files that goes with the model's metadata is damaged");
  }
}

}  // namespace

void append_packed_files(std::string_view original, std::string& file) {
  const std::optional<size_t> end = find_end_record(original);
  if (!end) {
    return;
  }
  const size_t size = number_at<uint32_t>(original, *end + end_record::kDirectorySize);
  const size_t offset = number_at<uint32_t>(original, *end + end_record::kDirectoryOffset);
  require_whole(size + offset <= *end);
  // Not zero for an archive that was made alone and then joined to the model.
  const size_t base = *end - size - offset;

  std::vector<size_t> offset_fields{*end + end_record::kDirectoryOffset};
  size_t first = offset;
  for (size_t at = *end - size; at < *end;) {
    require_whole(at + entry::kSize <= *end && original.substr(at).starts_with(entry::kMark));
    offset_fields.push_back(at + entry::kMemberOffset);
    first = std::min(first, number_at<uint32_t>(original, offset_fields.back()));
    const size_t sizes = at + entry::kTailSizes;
    at += entry::kSize + number_at<uint16_t>(original, sizes) +
          number_at<uint16_t>(original, sizes + 2) + number_at<uint16_t>(original, sizes + 4);
  }

  const size_t start = file.size();
  file += original.substr(base + first);
  if (file.size() > UINT32_MAX) {
    fail("with the files that go with its metadata, the model takes more than 4 GB");
  }
  for (const size_t field : offset_fields) {
    const auto moved = static_cast<uint32_t>(number_at<uint32_t>(original, field) - first + start);
    std::memcpy(file.data() + start + (field - base - first), &moved, sizeof(moved));
  }
}

}  // namespace kiln::emit_tflite
