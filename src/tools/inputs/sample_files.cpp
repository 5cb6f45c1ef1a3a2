#include "tools/inputs/sample_files.h"

#include <algorithm>
#include <array>
#include <filesystem>
#include <fstream>

#include "support/ascii.h"
#include "support/error.h"
#include "support/failed_download.h"
#include "support/formats/zip_reader.h"
#include "support/npy.h"

namespace kiln {
namespace {

namespace fs = std::filesystem;

using Next = std::function<std::optional<Sample>()>;

/// One array of a file, whose first axis counts the samples.
struct Column {
  std::string name;
  std::function<std::optional<Array>()> next;
};

Next read_columns(std::vector<Column> columns, const std::string& path) {
  return [columns = std::move(columns), path, number = 0]() mutable -> std::optional<Sample> {
    Sample sample{fmt::format("sample {} of '{}'", number, path)};
    const Column* shortest = nullptr;
    for (const Column& column : columns) {
      if (std::optional<Array> array = column.next()) {
        sample.inputs.push_back({column.name, std::move(*array)});
      } else {
        shortest = &column;
      }
    }
    if (shortest != nullptr && !sample.inputs.empty()) {
      fail("in '{}', the array '{}' has {} samples, but '{}' has more", path, shortest->name,
           number, sample.inputs[0].name);
    }
    ++number;
    return sample.inputs.empty() ? std::nullopt : std::optional(std::move(sample));
  };
}

Next read_archive(const std::string& path) {
  const std::optional<ZipReader> archive = ZipReader::open_file(path);
  if (!archive) {
    fail("cannot read '{}': the archive is truncated or damaged", path);
  }
  std::vector<Column> columns;
  for (const ZipReader::Entry& entry : archive->entries()) {
    const std::string name = entry.name.substr(0, entry.name.rfind(".npy"));
    const std::string label = fmt::format("the array '{}' in '{}'", name, path);
    columns.push_back({name, stream_npy(archive->stream(entry, label), entry.size, label)});
  }
  return read_columns(std::move(columns), path);
}

Next read_array(const std::string& path) {
  const auto file = std::make_shared<std::ifstream>(path, std::ios::binary | std::ios::ate);
  const auto size = static_cast<uint64_t>(file->tellg());
  file->seekg(0);
  const auto read = [file, path](void* destination, size_t bytes) {
    if (!file->read(static_cast<char*>(destination), static_cast<std::streamsize>(bytes))) {
      fail("cannot read '{}': it is a pipe, or it has changed", path);
    }
  };
  return read_columns({{"", stream_npy(read, size, fmt::format("'{}'", path))}}, path);
}

/// A folder of pictures also holds lists of labels, and what file managers leave behind.
std::vector<std::string> list_samples(const std::string& folder, TakeNote note) {
  constexpr auto kSuffixes =
      std::to_array<std::string_view>({".aif", ".aiff", ".bmp", ".flac", ".jfif", ".jpeg", ".jpg",
                                       ".npy", ".npz", ".oga", ".ogg", ".png", ".wav", ".webp"});
  std::vector<std::string> paths;
  std::vector<std::string> others;
  try {
    for (fs::recursive_directory_iterator entry(folder), end; entry != end; ++entry) {
      const std::string name = entry->path().filename();
      if (name.starts_with('.') || name == "__MACOSX") {
        entry.disable_recursion_pending();
      } else if (!entry->is_directory() || entry->is_symlink()) {
        const bool is_sample =
            std::ranges::count(kSuffixes, to_lower(entry->path().extension().string())) > 0;
        (is_sample ? paths : others).push_back(entry->path());
      }
    }
  } catch (const fs::filesystem_error& error) {
    fail("cannot read the folder '{}': {}", folder, error.code().message());
  }
  if (!others.empty()) {
    note(fmt::format("left out '{}'{}: not an image, a sound or an array", std::ranges::min(others),
                     others.size() > 1 ? fmt::format(" and {} more", others.size() - 1) : ""));
  }
  std::ranges::sort(paths);
  return paths;
}

Next read_folder(const std::string& folder, const Model& model, PixelOptions pixels,
                 std::function<void(std::string_view)> note) {
  std::vector<std::string> paths = list_samples(folder, note);
  return [model, paths = std::move(paths), pixels = std::move(pixels), note = std::move(note),
          number = size_t{0}]() mutable -> std::optional<Sample> {
    if (number == paths.size()) {
      return std::nullopt;
    }
    const std::string& path = paths[number++];
    Sample sample{fmt::format("'{}'", path)};
    const std::vector<TensorInfo>& inputs = model.info().inputs;
    if (to_lower(path).ends_with(".npz")) {
      sample.inputs = read_npz(path);
    } else if (inputs.size() == 1) {
      // What has to be assumed of one picture is assumed of all.
      const auto note_once = [&](std::string_view text) { number == 1 ? note(text) : void(); };
      sample.inputs = {{inputs[0].name, read_input(path, inputs[0], model, pixels, note_once)}};
    } else {
      fail(
          "'{}' is one input, but the model takes {}\nhint: give .npz files with an array for each",
          path, inputs.size());
    }
    return sample;
  };
}

}  // namespace

Samples read_samples(const std::string& path, const Model& model, PixelOptions pixels,
                     std::function<void(std::string_view)> note) {
  const std::string label = fmt::format("'{}'", path);
  if (std::error_code error; fs::is_directory(path, error)) {
    return {label, read_folder(path, model, std::move(pixels), std::move(note))};
  }
  constexpr size_t kTelling = 1024;
  const std::string start = read_start(path, kTelling);
  if (is_npy(start) || start.starts_with("PK")) {
    return {label, is_npy(start) ? read_array(path) : read_archive(path)};
  }
  refuse_failed_download(path, start);
  fail("'{}' is {}; expected a .npz or .npy file of samples, or a folder of images or sounds", path,
       start.empty() ? "empty" : "neither an archive nor an array");
}

}  // namespace kiln
