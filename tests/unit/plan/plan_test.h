#pragma once

#include <gtest/gtest.h>

#include "plan/legalize/legalize.h"
#include "plan/make_plan.h"
#include "plan/schedule/schedule.h"
#include "target/find_target.h"
#include "test_graph.h"

namespace kiln::plan {

struct PlanTest : testing::Test, TestGraph {
  /// Legalises and schedules the graph, which is where the later stages start.
  void start(const Values& outputs) {
    set_outputs(outputs);
    plan = start_plan(graph, options);
    schedule(plan, options);
  }

  /// The printed steps, on a line each after a first empty one, without their nodes' names.
  std::string steps() const {
    constexpr std::string_view kUntiled = " tile=1x1 block=1";
    const std::string text = to_string(plan);
    std::string result = "\n";
    std::istringstream lines(text.substr(text.find('\n') + 1));
    for (std::string line; std::getline(lines, line) && line.starts_with(' ');) {
      if (const size_t at = line.find(kUntiled); at != std::string::npos) {
        line.erase(at, kUntiled.size());
      }
      result += line.substr(2, line.find("  #") - 2) + "\n";
    }
    return result;
  }

  Value image(const Extents& shape) { return input(random(shape)); }
  Value relu(Value x) { return b.max(x, 0); }
  /// A square filter, with the padding that keeps the image's size.
  Value convolve(Value x, int64_t size, int64_t outputs) {
    const WindowAxis axis{.size = size, .before = size / 2, .after = size / 2};
    return b.conv(x, weights({size, size, x.dim(-1).value(), outputs}), {axis, axis});
  }

  Options options{.target = find_target("x86-64-v3"), .folder = reference::fold};
  Plan plan;
};

}  // namespace kiln::plan
