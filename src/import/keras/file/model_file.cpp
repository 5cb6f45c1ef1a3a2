#include "import/keras/file/model_file.h"

#include <algorithm>
#include <charconv>
#include <filesystem>
#include <set>
#include <utility>

#include "import/common/companion_files.h"
#include "import/common/foreign_files.h"
#include "import/keras/file/neighbours.h"
#include "support/error.h"
#include "support/failed_download.h"
#include "support/formats/zip_reader.h"
#include "support/function_ref.h"
#include "support/limits.h"
#include "support/system/paths.h"

namespace kiln::keras {
namespace {

constexpr std::string_view kArchitecture = "config.json";
constexpr std::string_view kWeights = "model.weights.h5";
constexpr std::string_view kMetadata = "metadata.json";
constexpr size_t kFirstVocabulary = 3;

Json root_text(const Hdf5File& file, const std::string& key) {
  const auto found = file.texts.find({"", key});
  return found != file.texts.end() && found->second.size() == 1 ? Json::from_text(found->second[0])
                                                                : Json();
}

ModelFile read_whole_hdf5(const Bytes& content, const std::string& name) {
  const Hdf5File file = read_hdf5(content, name);
  const Json text = root_text(file, "model_config");
  if (text.is_null() && holds_weights(file)) {
    fail("'{}' holds a Keras model's weights alone, and not its layers\nhint: {}", name,
         hint_for_weights(name));
  }
  if (text.is_null()) {
    fail("'{}' is an HDF5 file, but holds no Keras model", name);
  }
  return {.release = release_of(root_text(file, "keras_version"), root_text(file, "backend"),
                                text.text(), name),
          .architecture = Json::parse(text.text(), name),
          .weights = weights_in(file, name)};
}

ModelFile read_apart(const std::vector<Bytes>& parts, const std::string& name) {
  const Json architecture = Json::parse(parts[0].view, name);
  const Json notes = parts.size() > 2 ? Json::parse(parts[2].view, name) : architecture;
  const Hdf5File file = read_hdf5(parts[1], name);
  const auto noted = [&](const std::string& key) {
    return notes.has(key) ? notes[key] : root_text(file, key);
  };
  StoredWeights weights = weights_in(file, name);
  for (size_t i = kFirstVocabulary; i + 1 < parts.size(); i += 2) {
    add_vocabulary(weights, parts[i].view, parts[i + 1].view);
  }
  return {.release = release_of(noted("keras_version"), noted("backend"), parts[0].view, name),
          .architecture = architecture,
          .weights = std::move(weights)};
}

/// Adds a file of the model to its parts, if it is a vocabulary.
void add_if_vocabulary(std::vector<Bytes>& parts, const std::string& path,
                       FunctionRef<Bytes()> read) {
  if (path.starts_with("assets/") && path.ends_with("/vocabulary.txt")) {
    // Without metadata, the architecture has the notes.
    parts.resize(std::max(parts.size(), kFirstVocabulary), Bytes(parts[0]));
    parts.insert(parts.end(), {Bytes::from_string(path), read()});
  }
}

Bytes extract(const ZipReader& archive, const ZipReader::Entry& entry, size_t archive_bytes,
              const std::string& name) {
  const std::string label = fmt::format("'{}' in '{}'", entry.name, name);
  if (std::cmp_greater(entry.size, current_limits().model_bytes)) {
    fail_past(&Limits::model_bytes, label);
  }
  // Deflate shrinks by at most 1032 times.
  if (entry.size / 1032 > archive_bytes) {
    fail("cannot read {}: it is damaged", label);
  }
  const std::shared_ptr<char[]> data = std::make_unique_for_overwrite<char[]>(entry.size);
  archive.read(entry, data.get(), label);
  return {{data.get(), entry.size}, data};
}

}  // namespace

Release release_of(const Json& version, const Json& backend, std::string_view architecture,
                   const std::string& name) {
  Release release{.is_theano = backend.is("theano")};
  const std::string text = version.is_text() ? version.text() : "";
  const char* end = text.data() + text.size();
  if (const auto major = std::from_chars(text.data(), end, release.major);
      major.ec == std::errc() && major.ptr != end) {
    std::from_chars(major.ptr + 1, end, release.minor);
  } else if (architecture.find("\"batch_shape\"") != std::string_view::npos ||
             architecture.find("DTypePolicy\"") != std::string_view::npos) {
    release = {.major = 3, .minor = std::numeric_limits<int>::max()};
  }
  if (release.major != 2 && release.major != 3) {
    fail("'{}' was written by Keras {}; Tensorkiln reads the files of Keras 2 and 3{}", name, text,
         release.major < 2 ? "\nhint: load it in Keras 2.2, and save it again" : "");
  }
  return release;
}

ModelFile read_parts(std::vector<Bytes> parts, const std::string& name) {
  ModelFile file = parts.size() == 1 ? read_whole_hdf5(parts[0], name) : read_apart(parts, name);
  file.name = name;
  file.format = fmt::format("Keras {}", file.release.major);
  file.parts = std::move(parts);
  return file;
}

ModelFile read_archive(const Bytes& content, const std::string& name) {
  const std::optional<ZipReader> archive = ZipReader::open(content.view);
  if (!archive) {
    fail("'{}' is a zip archive, as a .keras file is, but is truncated or damaged", name);
  }
  // Whoever zips an unpacked model again may take its folder along.
  std::vector<std::string> folders;
  for (const ZipReader::Entry& entry : archive->entries()) {
    const std::string folder = entry.name.substr(0, entry.name.rfind('/') + 1);
    if (entry.name == folder + std::string(kWeights)) {
      folders.push_back(folder);
    } else if (entry.name == "model.weights.npz") {
      fail(
          "'{}' holds its weights as pickles, which are Python code\n"
          "hint: load it in Keras, and save it again with model.save(\"model.keras\")",
          name);
    }
  }
  if (folders.size() != 1) {
    refuse_foreign_file(name, content.view);
  }
  std::vector<Bytes> parts;
  for (const std::string_view part : {kArchitecture, kWeights, kMetadata}) {
    const auto entry = std::ranges::find(archive->entries(), folders.at(0) + std::string(part),
                                         &ZipReader::Entry::name);
    if (entry != archive->entries().end()) {
      parts.push_back(extract(*archive, *entry, content.view.size(), name));
    } else if (part == kArchitecture) {
      fail("'{}' holds a Keras model's weights, but lacks the {} with its layers", name, part);
    }
  }
  uint64_t vocabulary_bytes = 0;
  for (const ZipReader::Entry& entry : archive->entries()) {
    if (entry.name.starts_with(folders[0])) {
      add_if_vocabulary(parts, entry.name.substr(folders[0].size()), [&] {
        vocabulary_bytes += entry.size;
        if (std::cmp_greater(vocabulary_bytes, current_limits().model_bytes)) {
          fail_past(&Limits::model_bytes,
                    fmt::format("the size of the vocabularies of '{}'", name));
        }
        return extract(*archive, entry, content.view.size(), name);
      });
    }
  }
  return read_parts(std::move(parts), name);
}

bool is_architecture(const Json& json) {
  return json["class_name"].is_text() && json.has("config");
}

ModelFile read_architecture(Bytes content, const std::string& path) {
  CompanionFiles companions(path);
  const std::string weights = find_weights(path);
  std::vector<Bytes> parts = {std::move(content), companions.read(weights)};
  refuse_failed_download(companions.paths().back(), parts.back().view);
  if (weights == kWeights && path_exists(std::filesystem::path(path).replace_filename(kMetadata))) {
    parts.push_back(companions.read(std::string(kMetadata)));
  }
  const std::filesystem::path assets = std::filesystem::path(path).replace_filename("assets");
  std::set<std::string> names;
  if (std::error_code missing; weights == kWeights) {
    for (const auto& entry : std::filesystem::recursive_directory_iterator(assets, missing)) {
      names.insert("assets" / entry.path().lexically_relative(assets));
    }
  }
  for (const std::string& name : names) {
    add_if_vocabulary(parts, name, [&] { return companions.read(name); });
  }
  ModelFile file = read_parts(std::move(parts), path);
  file.paths = companions.paths();
  file.paths.push_back(path);
  return file;
}

}  // namespace kiln::keras
