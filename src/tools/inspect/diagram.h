#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace kiln {

/// Writes a directed graph in Graphviz's language. Whatever its texts hold, they are shown as text.
class Diagram {
 public:
  enum class Look : uint8_t { Port, Heavy, Plain, Faint, Alarm };
  enum class Frame : uint8_t { Kernel, Scope };

  /// Gives the node's number. A long `detail` is shortened, and is shown whole as a tooltip.
  int add_node(const std::string& title, const std::string& detail, Look look);
  /// An edge that `leads_back` does not affect the order of the nodes.
  void add_edge(int from, int to, const std::string& label, bool leads_back = false);

  /// The nodes that are added between these two share a box. Boxes may nest.
  void open_box(Frame frame, const std::string& label);
  void close_box();

  std::string to_dot(const std::string& caption) const;

 private:
  std::string nodes_;
  std::string edges_;
  int node_count_ = 0;
  int box_count_ = 0;
};

}  // namespace kiln
