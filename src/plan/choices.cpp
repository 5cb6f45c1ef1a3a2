#include "plan/choices.h"

#include <algorithm>
#include <array>
#include <charconv>

#include "support/error.h"

namespace kiln::plan {
namespace {

struct Setting {
  std::string_view name;
  std::optional<int> Choices::* member;
  int least;
  int most;
};

constexpr std::array<Setting, 15> kSettings = {{
    {"bands", &Choices::bands, 0, 1 << 20},
    {"fuse", &Choices::fuse, 0, 1},
    {"place", &Choices::place, 0, 1},
    {"in_place", &Choices::in_place, 0, 1},
    {"parallel", &Choices::parallel, 0, 1},
    {"winograd", &Choices::winograd, 0, 4},
    {"rows", &Choices::rows, 1, 32},
    {"vectors", &Choices::vectors, 1, 8},
    {"lines", &Choices::lines, 0, 1},
    {"block", &Choices::block, 1, 1 << 20},
    {"paired", &Choices::paired, 0, 1},
    {"folded", &Choices::folded, 0, 1},
    {"staged", &Choices::staged, 0, 1},
    {"sparse", &Choices::sparse, 0, 1},
    {"cache", &Choices::cache, 1, 1000},
}};

}  // namespace

Choices parse_choices(const std::vector<std::string>& settings) {
  Choices choices;
  for (const std::string& text : settings) {
    const size_t sign = text.find('=');
    const auto* setting = std::ranges::find(kSettings, text.substr(0, sign), &Setting::name);
    if (setting == kSettings.end() || sign == std::string::npos) {
      fail("unknown plan choice '{}'", text);
    }
    int value = -1;
    const char* end = text.data() + text.size();
    if (std::from_chars(text.data() + sign + 1, end, value).ptr != end || value < setting->least ||
        value > setting->most) {
      fail("the plan choice '{}' takes {} to {}", setting->name, setting->least, setting->most);
    }
    choices.*(setting->member) = value;
  }
  return choices;
}

std::vector<std::pair<std::string_view, int>> list_choices(const Choices& choices) {
  std::vector<std::pair<std::string_view, int>> list;
  for (const Setting& setting : kSettings) {
    if (const std::optional<int> value = choices.*setting.member) {
      list.emplace_back(setting.name, *value);
    }
  }
  return list;
}

Choices combined(Choices first, const Choices& second) {
  for (const Setting& setting : kSettings) {
    if (!(first.*setting.member)) {
      first.*setting.member = second.*setting.member;
    }
  }
  return first;
}

}  // namespace kiln::plan
