#include "library/tuning.h"

#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "support/error.h"

namespace kiln {
namespace {

using Json = nlohmann::json;

constexpr const char* kFormat = "tensorkiln-tuning";
constexpr int kVersion = 1;

const Json& member(const Json& object, const std::string& name, Json::value_t type) {
  const auto found = object.find(name);
  if (found == object.end() || found->type() != type) {
    const bool is_whole = type == Json::value_t::number_unsigned;
    fail("the tuning file needs '{}', as a JSON {}", name,
         is_whole ? "integer" : Json(type).type_name());
  }
  return *found;
}

plan::Choices read_choices(const Json& parent, const std::string& name) {
  std::vector<std::string> settings;
  for (const auto& [choice, value] : member(parent, name, Json::value_t::object).items()) {
    settings.push_back(choice + "=" + (value.is_number() ? value.dump() : ""));
  }
  return plan::parse_choices(settings);
}

Json write_choices(const plan::Choices& choices) {
  Json object = Json::object();
  for (const auto& [name, value] : plan::list_choices(choices)) {
    object[std::string(name)] = value;
  }
  return object;
}

}  // namespace

bool Tuning::suits(const Target& target) const {
  return instructions == instructions_of(target);
}

std::string instructions_of(const Target& target) {
  std::vector<std::string_view> features = target.features;
  std::ranges::sort(features);
  return fmt::format("{}", fmt::join(features, " "));
}

Tuning parse_tuning(std::string_view text) {
  const Json file = Json::parse(text, nullptr, /*allow_exceptions=*/false);
  if (!file.is_object() || !file.contains("format") || file["format"] != kFormat) {
    fail("it is not a whole tuning file, as `kiln tune` writes");
  }
  const Json& version = member(file, "version", Json::value_t::number_unsigned);
  if (version != kVersion) {
    fail("the tuning file has version {}, and this Tensorkiln reads version {}", version.dump(),
         kVersion);
  }
  Tuning tuning{member(file, "instructions", Json::value_t::string), read_choices(file, "plan")};
  const Json& layers = member(file, "layers", Json::value_t::object);
  for (const auto& layer : layers.items()) {
    tuning.layers[layer.key()] = read_choices(layers, layer.key());
  }
  return tuning;
}

std::string to_string(const Tuning& tuning) {
  Json layers = Json::object();
  for (const auto& [key, choices] : tuning.layers) {
    layers[key] = write_choices(choices);
  }
  const Json file = {{"format", kFormat},
                     {"version", kVersion},
                     {"instructions", tuning.instructions},
                     {"plan", write_choices(tuning.plan)},
                     {"layers", layers}};
  return file.dump(2) + "\n";
}

void require_made_for(const Tuning& tuning, const std::vector<Target>& targets) {
  if (std::ranges::none_of(targets, [&](const Target& target) { return tuning.suits(target); })) {
    fail(
        "the tuning was made for the instructions '{}', but the target has '{}'\nhint: tune again "
        "for this target, or leave the tuning out",
        tuning.instructions, instructions_of(targets.front()));
  }
}

}  // namespace kiln
