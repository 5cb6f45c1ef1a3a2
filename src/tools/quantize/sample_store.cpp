#include "tools/quantize/sample_store.h"

#include <fmt/format.h>

#include <algorithm>

#include "kiln/session.h"
#include "model/loaded_model.h"
#include "model/tensors.h"
#include "support/error.h"
#include "support/finite.h"
#include "support/interrupt.h"
#include "support/npy.h"

namespace kiln::quantizer {
namespace {

constexpr int64_t kLeastSamples = 8;

/// The sample's array for an input, which may go by any of its names.
Array find_array(const NamedArrays& arrays, const TensorInfo& input, const ModelInfo& ports,
                 const ModelInfo& info) {
  if (arrays.size() == 1 && ports.inputs.size() == 1) {
    return arrays[0].array;
  }
  const std::optional<size_t> place = info.find_input(input.name);
  for (const auto& [name, array] : arrays) {
    if (name == input.name || (place && info.find_input(name) == place)) {
      return array;
    }
  }
  fail("it has no array for the input '{}', but '{}'", input.name,
       fmt::join(names_of(arrays), "', '"));
}

NamedArrays checked(const NamedArrays& arrays, const ModelInfo& ports, const ModelInfo& info) {
  NamedArrays inputs;
  for (const TensorInfo& input : ports.inputs) {
    Array array = find_array(arrays, input, ports, info);
    const std::vector<int64_t> wanted = input.shape.value_or(array.shape());
    if (std::ssize(wanted) == array.rank() + 1 && std::abs(wanted[0]) == 1) {
      std::vector<int64_t> shape = array.shape();
      shape.insert(shape.begin(), 1);
      array = array.reshaped(shape);
    }
    adapt_to_input(array, input);
    if (!is_finite(array)) {
      fail("it holds NaN or an infinity for the input '{}'", input.name);
    }
    inputs.push_back({input.name, std::move(array)});
  }
  return inputs;
}

template <typename Work>
NamedArrays naming_sample(const std::string& label, const Work& work) {
  stop_if_interrupted();
  try {
    return work();
  } catch (const InternalError&) {
    throw;
  } catch (const Error& error) {
    fail("cannot use {}: {}", label, error.what());
  }
}

}  // namespace

SampleStore::SampleStore(const Samples& samples, const Model& model, const ModelInfo& ports,
                         bool has_state)
    : file_(folder_.write("samples", ""), std::ios::in | std::ios::out | std::ios::binary),
      has_state_(has_state) {
  while (const std::optional<Sample> sample = samples.next()) {
    input_places_.push_back(append(naming_sample(
        sample->label, [&] { return checked(sample->inputs, ports, model.info()); })));
    labels_.push_back(sample->label);
  }
  const int64_t count = std::ssize(labels_);
  if (count < kLeastSamples) {
    fail(
        "{} has {} sample{}, which is too few to judge by: expected at least {}, and better 100 or "
        "more",
        samples.label, count, count == 1 ? "" : "s", kLeastSamples);
  }
  // Folders are sorted by class, so both parts take from all over. A sequence stays in order.
  const int64_t period = count < 2 * kLeastSamples ? 2 : 4;
  for (int64_t number = 0; number < count; ++number) {
    const bool judges =
        has_state ? number >= count - (count / period) : number % period == period - 1;
    (judges ? judging_ : calibrating_).push_back(number);
  }
  find_answers(model);
}

void SampleStore::find_answers(const Model& model) {
  answer_places_.resize(labels_.size());
  Session session(model);
  for (const Part* part : {&calibrating_, &judging_}) {
    session.reset();
    for (const int64_t number : *part) {
      answer_places_[number] = append(naming_sample(labels_[number], [&] {
        NamedArrays results = session.run_named(inputs(number));
        for (const auto& [name, array] : results) {
          if (!is_finite(array)) {
            fail("the model's output '{}' has NaN or an infinity for it", name);
          }
        }
        return results;
      }));
    }
  }
}

SampleStore::Part SampleStore::few(int64_t count) const {
  const int64_t all = std::ssize(calibrating_);
  count = std::min(count, all);
  Part part;
  for (int64_t i = 0; i < count; ++i) {
    part.push_back(calibrating_[has_state_ ? i : i * all / count]);
  }
  return part;
}

int64_t SampleStore::append(const NamedArrays& arrays) {
  const auto put_number = [&](uint64_t number) {
    file_.write(reinterpret_cast<const char*>(&number), sizeof(number));
  };
  const int64_t place = file_.seekp(0, std::ios::end).tellp();
  put_number(arrays.size());
  for (const auto& [name, array] : arrays) {
    for (const std::string& text : {name, encode_npy(array)}) {
      put_number(text.size());
      file_ << text;
    }
  }
  if (!file_.flush()) {
    fail("cannot keep the samples in '{}': the disk may be full\nhint: set TMPDIR to another",
         folder_.path(""));
  }
  return place;
}

NamedArrays SampleStore::read(int64_t place) const {
  stop_if_interrupted();
  const auto get_number = [&] {
    uint64_t number = 0;
    file_.read(reinterpret_cast<char*>(&number), sizeof(number));
    return number;
  };
  const auto get_text = [&] {
    std::string text(get_number(), '\0');
    file_.read(text.data(), std::ssize(text));
    return text;
  };
  file_.seekg(place);
  NamedArrays arrays(get_number());
  for (auto& [name, array] : arrays) {
    name = get_text();
    array = decode_npy(Bytes::from_string(get_text()), "the temporary file of samples");
  }
  return arrays;
}

}  // namespace kiln::quantizer
