#include "tools/inspect/diagram.h"

#include <fmt/core.h>

#include <array>
#include <nlohmann/json.hpp>

namespace kiln {
namespace {

/// By Diagram::Look.
constexpr std::array kLooks = {R"(style="filled,rounded" fillcolor="#d5ecd4")",
                               R"(fillcolor="#ffd9a0")", R"(fillcolor="white")",
                               R"(fillcolor="#f4f4f4" color="#b0b0b0" fontcolor="#555555")",
                               R"(fillcolor="#ffb3b3" color="#c00000")"};

/// Graphviz refuses a longer string.
constexpr size_t kLongestTooltip = 1000;
constexpr size_t kLongestLine = 44;

/// Replaces the bytes that are not UTF-8, as a cut may leave them.
std::string valid_utf8(const std::string& text) {
  using nlohmann::json;
  return json::parse(json(text).dump(-1, ' ', false, json::error_handler_t::replace));
}

/// For within quotes, where Graphviz reads escapes and entities.
std::string escaped(std::string text, size_t longest) {
  if (text.size() > longest) {
    text = text.substr(0, longest / 3) + "..." + text.substr(text.size() - (longest * 2 / 3));
  }
  std::string result;
  for (const char letter : valid_utf8(text)) {
    if (letter == '"' || letter == '\\') {
      result += {'\\', letter};
    } else if (letter == '&') {
      result += "&amp;";
    } else {
      result += static_cast<unsigned char>(letter) < ' ' ? ' ' : letter;
    }
  }
  return result;
}

/// Graphviz reads the entities of a tooltip twice, and its escapes too.
std::string tooltip(const std::string& text) {
  return escaped(escaped(text, kLongestTooltip), SIZE_MAX);
}

}  // namespace

int Diagram::add_node(const std::string& title, const std::string& detail, Look look) {
  // TFLite's converter joins the names of all that it has fused with semicolons.
  const size_t end = detail.size() > kLongestLine ? detail.find(';') : std::string::npos;
  nodes_ += fmt::format("  n{} [label=\"{}\\n{}\" tooltip=\"{}\" {}]\n", node_count_,
                        escaped(title, kLongestLine), escaped(detail.substr(0, end), kLongestLine),
                        tooltip(detail), kLooks.at(static_cast<size_t>(look)));
  return node_count_++;
}

void Diagram::add_edge(int from, int to, const std::string& label, bool leads_back) {
  edges_ += fmt::format("  n{} -> n{} [label=\" {}\"{}]\n", from, to, escaped(label, kLongestLine),
                        leads_back ? " style=dashed constraint=false" : "");
}

void Diagram::open_box(Frame frame, const std::string& label) {
  nodes_ += fmt::format("  subgraph cluster_{} {{\n  label=\"{}\" labeljust=l labelloc=t {}\n",
                        box_count_++, escaped(label, 2 * kLongestLine),
                        frame == Frame::Kernel
                            ? R"(style="filled,rounded" color="#5b8cc0" fillcolor="#e3eefa")"
                            : R"(style=dashed color="#777777")");
}

void Diagram::close_box() {
  nodes_ += "  }\n";
}

std::string Diagram::to_dot(const std::string& caption) const {
  // The two limits trade a little tidiness for time on large graphs.
  return fmt::format(
      "digraph model {{\n"
      "  graph [label=\"{}\" labelloc=t fontname=Helvetica fontsize=11 ranksep=0.25 newrank=true "
      "nslimit=5 mclimit=0.5]\n"
      "  node [shape=box style=filled fontname=Helvetica fontsize=10 height=0.3]\n"
      "  edge [fontname=Helvetica fontsize=8 color=\"#666666\" arrowsize=0.7]\n"
      "{}{}}}\n",
      escaped(caption, kLongestTooltip), nodes_, edges_);
}

}  // namespace kiln
