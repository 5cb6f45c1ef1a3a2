#include "serve/load_version.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <set>

#include "front/access.h"
#include "import/tensorflow/file/crc32c.h"
#include "serve/models/version_files.h"
#include "serve/protocol/grpc_methods.h"
#include "serve/watch.h"
#include "support/error.h"
#include "support/limits.h"
#include "support/strings.h"
#include "support/system/paths.h"

namespace kiln::serve {
namespace {

/// Takes some bytes and their checksum from a TFRecord file.
std::string_view take_checked(std::string_view& file, uint64_t size) {
  uint32_t stored = 0;
  if (size > file.size() || file.size() - size < sizeof stored) {
    fail("it is truncated, or is no uncompressed TFRecord file");
  }
  const std::string_view bytes = file.substr(0, size);
  std::memcpy(&stored, file.data() + size, sizeof stored);
  if (tf::mask_crc32c(tf::extend_crc32c(0, bytes)) != stored) {
    fail("it is damaged, or is no uncompressed TFRecord file");
  }
  file.remove_prefix(size + sizeof stored);
  return bytes;
}

std::string_view take_record(std::string_view& file) {
  uint64_t size = 0;
  std::memcpy(&size, take_checked(file, sizeof size).data(), sizeof size);
  return take_checked(file, size);
}

/// Sizes for what a model leaves open.
struct Guess {
  int64_t rows;
  int64_t others;
  /// For an input that has none.
  size_t rank;
};

/// The second of a pair makes the code general, and the larger pair is for layers that cannot take
/// a tiny image.
constexpr auto kGuesses = std::to_array<Guess>({{1, 1, 1}, {2, 3, 0}, {1, 256, 2}, {2, 224, 3}});

InputShapes guess_shapes(const Signature& signature, const Guess& guess) {
  InputShapes shapes;
  for (size_t i = 0; i < signature.model.info().inputs.size(); ++i) {
    std::vector<int64_t>& shape = shapes.emplace_back(
        signature.inputs[i].shape.value_or(std::vector<int64_t>(guess.rank, -1)));
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      shape[axis] = shape[axis] >= 0 ? shape[axis] : axis == 0 ? guess.rows : guess.others;
    }
  }
  return shapes;
}

NamedArrays make_inputs(const Signature& signature, const InputShapes& shapes) {
  NamedArrays inputs;
  for (size_t i = 0; i < shapes.size(); ++i) {
    // Importing refuses an input without a type, and says why.
    Array array(signature.inputs[i].dtype.value_or(DType::UInt8), shapes[i]);
    for (int64_t j = 0; is_integer(array.dtype()) && j < array.size(); ++j) {
      array.set_integer(j, 1);
    }
    inputs.push_back({signature.inputs[i].name, std::move(array)});
  }
  return inputs;
}

/// For a signature that no guess has suited: why no request could do better, if that can be told.
/// It can where there is little to guess, or where two guesses fail in the same words, as they do
/// for a file that is missing or cut short.
std::optional<std::string> find_fault(const Signature& signature) {
  const bool leaves_only_rows =
      guess_shapes(signature, {1, 1, 1}) == guess_shapes(signature, {1, 2, 2});
  std::set<std::string> failures;
  for (const Guess& guess : kGuesses) {
    try {
      prepare(signature.model, guess_shapes(signature, guess));
      return std::nullopt;  // It depends on the inputs' values.
    } catch (const Error& error) {
      if (leaves_only_rows || !failures.insert(error.what()).second) {
        return error.what();
      }
    }
  }
  return std::nullopt;
}

class Loading {
 public:
  Loading(std::shared_ptr<Servable> servable, const Settings& settings,
          const std::atomic<bool>& is_stopping)
      : servable_(std::move(servable)), settings_(settings), is_stopping_(is_stopping) {}

  void replay(const std::string& path) {
    constexpr int kMostRecords = 1000;
    const Bytes file = read_file(path);
    const auto find = [&](const ModelChoice&) { return servable_; };
    int count = 0;
    try {
      for (std::string_view rest = file.view; !rest.empty(); ++count) {
        if (count == kMostRecords) {
          fail("there may be only {}", kMostRecords);
        }
        const std::string_view record = take_record(rest);
        for (int64_t i = 0; i < std::max<int64_t>(settings_.warm_up_repeats, 1); ++i) {
          const Work work = read_logged_request(record, find, settings_);
          std::vector<NamedArrays> results;
          std::ranges::transform(work.runs, std::back_inserter(results),
                                 [&](const Run& each) { return run(each); });
          work.answer(results);
        }
      }
    } catch (const Error& error) {
      fail("warm-up request {} of {} failed: {}", count + 1, path, error.what());
    }
  }

  void compile_signatures(const Servable* running) {
    const auto& signatures = servable_->signatures().by_key;
    size_t hopeless = 0;
    for (const auto& [key, signature] : signatures) {
      const std::vector<Sample> known = running != nullptr ? running->samples(key) : Samples();
      const std::optional<std::string> failure = compile(key, signature, known);
      if (!failure) {
        continue;
      }
      const std::optional<std::string> fault = find_fault(signature);
      if (!known.empty() ||
          (fault && (key == kDefaultSignature || ++hopeless == signatures.size()))) {
        fail("the signature '{}' does not compile: {}", key, fault.value_or(*failure));
      }
      log("warning: the signature {} of {} {}: {}", kiln::quoted(key),
          kiln::quoted(servable_->name()),
          fault ? "cannot be served" : "will be compiled for its first request",
          fault.value_or(*failure));
    }
  }

 private:
  using Samples = std::vector<Sample>;

  NamedArrays run(const Run& run) {
    for (;;) {
      try {
        const Duration limit = settings_.limits.grpc_time;
        const Clock::time_point end = Clock::now() + limit;
        const Watch watch(
            [&] { return is_stopping_ || (limit > Duration() && Clock::now() > end); });
        Servable::Leftovers ignored;
        // Nothing else runs it yet, so this need not wait for its turn.
        return *servable_->run(*run.signature, run.inputs, ignored, nullptr);
      } catch (const NeedsCompiling& needs) {
        needs.compile();
        servable_->note_compiled(*run.signature, run.inputs);
      } catch (const Interrupted&) {
        stop_if_interrupted();
        fail("it took longer than --grpc_timeout_in_ms allows");
      }
    }
  }

  /// Says why, if the signature is left without any code.
  std::optional<std::string> compile(const std::string& key, const Signature& signature,
                                     const Samples& known) {
    std::string failure;
    const auto attempt = [&](const auto& make) {
      try {
        const NamedArrays inputs = signature.arrange(make());
        compile_for(signature.model, inputs);
        servable_->note_compiled(signature, inputs);
      } catch (const Error& error) {
        failure = failure.empty() ? error.what() : failure;
      }
    };
    for (const Sample& sample : known) {
      attempt([&] { return sample.arrays(); });
    }
    if (servable_->samples(key).empty()) {
      std::set<InputShapes> tried;
      for (const Guess& guess : kGuesses) {
        const InputShapes shapes = guess_shapes(signature, guess);
        if (servable_->samples(key).size() < 2 && tried.insert(shapes).second) {
          attempt([&] { return make_inputs(signature, shapes); });
        }
      }
    }
    return servable_->samples(key).empty() ? std::optional(failure) : std::nullopt;
  }

  std::shared_ptr<Servable> servable_;
  const Settings& settings_;
  const std::atomic<bool>& is_stopping_;
};

}  // namespace

std::shared_ptr<Servable> load_version(const std::string& name, int64_t version,
                                       const std::string& path, const Servable* running,
                                       const Settings& settings,
                                       const std::atomic<bool>& is_stopping) {
  const LimitScope limits(settings.options.limits);
  const Watch watch([&] { return is_stopping.load(); });
  stop_if_interrupted();
  auto servable = std::make_shared<Servable>(
      name, version, open_signatures(model_in(path, settings.prefers_tflite), settings.options));
  Loading loading(servable, settings, is_stopping);
  if (const std::string requests = path + "/assets.extra/tf_serving_warmup_requests";
      settings.replays_warm_up && is_regular_file(requests)) {
    loading.replay(requests);
  }
  loading.compile_signatures(running);
  return servable;
}

}  // namespace kiln::serve
