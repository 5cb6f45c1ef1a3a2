#include "support/formats/zip_reader.h"

#include <zip.h>

#include <utility>

#include "support/error.h"

namespace kiln {

std::optional<ZipReader> ZipReader::open(std::string_view bytes) {
  zip_source_t* source = zip_source_buffer_create(bytes.data(), bytes.size(), 0, nullptr);
  zip_t* archive = zip_open_from_source(source, ZIP_RDONLY, nullptr);
  if (archive == nullptr) {
    zip_source_free(source);
    return std::nullopt;
  }
  return list(archive);
}

std::optional<ZipReader> ZipReader::open_file(const std::string& path) {
  zip_t* archive = zip_open(path.c_str(), ZIP_RDONLY, nullptr);
  return archive != nullptr ? list(archive) : std::nullopt;
}

std::optional<ZipReader> ZipReader::list(zip* archive) {
  ZipReader reader;
  reader.archive_.reset(archive, zip_discard);
  for (zip_int64_t index = 0; index < zip_get_num_entries(archive, 0); ++index) {
    zip_stat_t status{};
    if (zip_stat_index(archive, index, ZIP_FL_ENC_RAW, &status) != 0) {
      return std::nullopt;
    }
    if (const std::string_view name = status.name;
        !name.ends_with('/') && !name.starts_with("__MACOSX/")) {
      reader.entries_.push_back({status.name, status.size, status.index});
    }
  }
  return reader;
}

void ZipReader::read(const Entry& entry, void* destination, std::string_view label) const {
  stream(entry, std::string(label))(destination, entry.size);
}

std::function<void(void*, size_t)> ZipReader::stream(const Entry& entry, std::string label) const {
  zip_file_t* opened = zip_fopen_index(archive_.get(), entry.index, 0);
  if (opened == nullptr) {
    fail("cannot read {}: {}", label, zip_strerror(archive_.get()));
  }
  const std::shared_ptr<zip_file_t> file(
      opened, [archive = archive_](zip_file_t* each) { zip_fclose(each); });
  return
      [file, left = entry.size, label = std::move(label)](void* destination, size_t bytes) mutable {
        // The checksum is compared only on reading past the end.
        char surplus = 0;
        left -= bytes;
        if (std::cmp_not_equal(zip_fread(file.get(), destination, bytes), bytes) ||
            (left == 0 && zip_fread(file.get(), &surplus, 1) != 0)) {
          fail("cannot read {}: it is damaged", label);
        }
      };
}

}  // namespace kiln
