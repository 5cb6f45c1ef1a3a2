#include "cli/job.h"

#include <algorithm>

#include "cli/image.h"
#include "cli/progress.h"
#include "cli/text.h"
#include "support/ascii.h"
#include "support/error.h"
#include "support/foreign_files.h"
#include "support/npy.h"
#include "support/paths.h"

namespace kiln::cli {
namespace {

struct InputFile {
  /// Empty if the file goes to the next input that has no value.
  std::string name;
  std::string path;
};

/// Both the name and the path may hold an equals sign, so it splits where that leaves a file.
InputFile split_input(const std::string& word) {
  const size_t first = word.find('=');
  if (first == std::string::npos || path_exists(word)) {
    return {.path = word};
  }
  size_t equals = word.rfind('=');
  while (equals > first && !path_exists(word.substr(equals + 1))) {
    equals = word.rfind('=', equals - 1);
  }
  return {word.substr(0, equals), word.substr(equals + 1)};
}

bool same_tensor(const std::string& a, const std::string& b) {
  return a == b || a == b + ":0" || a + ":0" == b;
}

bool has_value(const NamedArrays& arrays, const std::string& name) {
  return std::ranges::any_of(
      arrays, [&](const NamedArray& array) { return same_tensor(array.name, name); });
}

PixelOptions choose_pixel_options(const PixelOptions& given, const Model& model) {
  if (given.raw || !given.mean.empty() || !given.deviation.empty()) {
    return given;
  }
  ModelMetadata metadata = model.metadata();
  return {std::move(metadata.mean), std::move(metadata.deviation)};
}

Array read_input(const std::string& path, const TensorInfo& input, const Model& model,
                 const PixelOptions& pixels) {
  const Bytes bytes = read_file(path);
  if (is_npy(bytes.view)) {
    return decode_npy(bytes, fmt::format("'{}'", path));
  }
  if (is_image(bytes.view)) {
    return image_to_input(bytes.view, path, input, choose_pixel_options(pixels, model));
  }
  refuse_failed_download(path, bytes.view);
  if (bytes.view.starts_with("PK")) {
    fail("'{}' is an archive; expected one array or image\nhint: give a .npz file with --inputs",
         path);
  }
  fail("'{}' is {}; expected a .npy file, or a PNG, JPEG or BMP image", path,
       bytes.view.empty() ? "empty" : "of an unknown kind");
}

/// Reads the files of --input. A named one that the outputs do not need is left out.
NamedArrays read_input_files(const std::vector<InputFile>& files, const Job& job,
                             const PixelOptions& pixels) {
  NamedArrays arrays;
  const std::vector<TensorInfo>& inputs = job.model.info().inputs;
  const auto is_free = [&](const TensorInfo& input) {
    return !has_value(job.steps.front(), input.name) && !has_value(arrays, input.name) &&
           std::ranges::none_of(
               files, [&](const InputFile& file) { return same_tensor(file.name, input.name); });
  };
  for (const InputFile& file : files) {
    const auto input = std::ranges::find_if(inputs, [&](const TensorInfo& candidate) {
      return file.name.empty() ? is_free(candidate) : same_tensor(file.name, candidate.name);
    });
    if (input != inputs.end()) {
      arrays.push_back({input->name, read_input(file.path, *input, job.model, pixels)});
    } else if (file.name.empty()) {
      fail("no input is left for '{}': the model takes {}", file.path, inputs.size());
    }
  }
  return arrays;
}

/// What reads as numbers is never a file, whatever files there are.
Array read_binding(const std::string& value) {
  try {
    return parse_literal(value);
  } catch (const Error&) {
    if (!path_exists(value) && !to_lower(value).ends_with(".npy")) {
      throw;
    }
  }
  return read_npy(value);
}

}  // namespace

Options read_options(const Arguments& arguments) {
  Options options = arguments.options;
  for (const std::string& word : arguments.bindings) {
    const auto [name, value] = split_assignment(word);
    require_not_overwriting(arguments.destination, value);
    try {
      options.bindings[name] = read_binding(value);
    } catch (const Error& error) {
      fail("cannot bind '{}': {}", name, error.what());
    }
  }
  return options;
}

Job load_job(const Arguments& arguments) {
  Options options = read_options(arguments);
  std::vector<NamedArrays> steps(std::max<size_t>(arguments.archives.size(), 1));
  std::ranges::transform(arguments.archives, steps.begin(), &read_npz);
  for (const NamedArray& array : steps.front()) {
    options.inputs.push_back(array.name);
  }
  std::vector<InputFile> files;
  for (const std::string& word : arguments.files) {
    const InputFile& file = files.emplace_back(split_input(word));
    if (!file.name.empty()) {
      options.inputs.push_back(file.name);
    }
    if (!arguments.destination.empty()) {
      require_not_overwriting(arguments.destination, file.path);
    }
  }

  Job job{options, open_model(arguments, options), std::move(steps)};
  const NamedArrays shared = read_input_files(files, job, arguments.pixels);
  for (NamedArrays& step : job.steps) {
    step.insert(step.end(), shared.begin(), shared.end());
  }
  return job;
}

Model open_model(const Arguments& arguments, const Options& options) {
  return with_progress("Reading the model", [&] { return Model(arguments.model, options); });
}

void seed_missing_inputs(Job& job) {
  for (const TensorInfo& input : job.model.info().inputs) {
    if (!has_value(job.steps.front(), input.name) && input.shape &&
        std::ranges::count(*input.shape, -1) > 0) {
      TensorInfo seeded = input;
      std::ranges::replace(*seeded.shape, -1, 1);
      print_note(fmt::format("using {} for the input '{}'; --shape chooses another shape",
                             seeded.type_string(), input.name));
    }
  }
  uint64_t seed = 0;
  for (NamedArrays& step : job.steps) {
    step = with_seeded_inputs(job.model, step, ++seed);
  }
}

NamedArrays run_steps(Session& session, const std::vector<NamedArrays>& steps) {
  const Progress progress("Compiling and running");
  NamedArrays results;
  for (const NamedArrays& step : steps) {
    results = session.run_named(step);
    std::ranges::for_each(session.take_notes(), &print_note);
  }
  return results;
}

}  // namespace kiln::cli
