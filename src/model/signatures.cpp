#include "model/signatures.h"

#include <algorithm>
#include <set>

#include "support/error.h"

namespace kiln {
namespace {

Summary summarize(const Source& source, const Options& options, const std::string& key) {
  return source.summarize({.signature = key, .tags = options.tags});
}

std::string qualified_name(const Summary& summary, const DeclaredTensor& input) {
  return summary.signature + ":" + input.name;
}

/// The names that stand for an input in the options, the most particular first. A key hides another
/// input's tensor of the same name.
std::vector<std::string> spellings(const Summary& summary, const DeclaredTensor& input) {
  std::vector<std::string> names = {qualified_name(summary, input), input.name};
  for (const std::string& alias : input.aliases) {
    if (std::ranges::count(summary.inputs, alias, &DeclaredTensor::name) == 0) {
      names.push_back(alias);
    }
  }
  return names;
}

template <typename Map>
Map entries_for(const Summary& summary, const Map& given) {
  Map entries;
  for (const DeclaredTensor& input : summary.inputs) {
    for (const std::string& name : spellings(summary, input)) {
      if (const auto found = given.find(name); found != given.end()) {
        entries.try_emplace(input.name, found->second);
      }
    }
  }
  return entries;
}

template <typename Map>
void require_known(const Map& given, const std::set<std::string>& known, const std::string& list) {
  for (const auto& entry : given) {
    if (!known.contains(entry.first)) {
      fail("none of the chosen signatures has an input '{}'; they have:{}", entry.first, list);
    }
  }
}

}  // namespace

Options options_for_signature(const Source& source, const Options& given, const std::string& key) {
  const Summary summary = summarize(source, given, key);
  Options options = given;
  options.signature = key;
  options.more_signatures.clear();
  options.inputs.clear();
  options.outputs.clear();
  options.shapes = entries_for(summary, given.shapes);
  options.bindings = entries_for(summary, given.bindings);
  return options;
}

std::vector<std::string> chosen_signatures(const Source& source, const Options& options) {
  if (!options.inputs.empty() || !options.outputs.empty()) {
    fail("with several signatures, each keeps its own inputs and outputs, so none can be named");
  }
  std::vector<std::string> asked = options.more_signatures;
  asked.insert(asked.begin(), options.signature);
  std::vector<std::string> keys;
  std::set<std::string> known;
  std::string list;
  for (const std::string& key : asked) {
    const Summary summary = summarize(source, options, key);
    if (std::ranges::count(keys, summary.signature) > 0) {
      continue;
    }
    keys.push_back(summary.signature);
    for (const DeclaredTensor& input : summary.inputs) {
      std::ranges::copy(spellings(summary, input), std::inserter(known, known.end()));
      list += "\n  " + qualified_name(summary, input);
    }
  }
  require_known(options.shapes, known, list);
  require_known(options.bindings, known, list);
  return keys;
}

}  // namespace kiln
