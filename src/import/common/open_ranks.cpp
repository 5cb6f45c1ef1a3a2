#include "import/common/open_ranks.h"

#include <fmt/format.h>

#include <cstdio>

namespace kiln {

std::string describe_found_rank(int number, int rank) {
  return fmt::format("open rank {} is {}, which the model can state with tf.ensure_shape", number,
                     rank);
}

bool learn_rank(std::string_view message, OpenRanks& ranks) {
  const std::string end(message.substr(std::min(message.rfind("open rank "), message.size())));
  int number = 0;
  int rank = 0;
  // NOLINTNEXTLINE(bugprone-unchecked-string-to-number-conversion,cert-err34-c): the widths fit.
  if (std::sscanf(end.c_str(), "open rank %6d is %1d", &number, &rank) != 2 ||
      end != describe_found_rank(number, rank)) {
    return false;
  }
  const bool is_new = !ranks.contains(number) || ranks[number] != rank;
  ranks[number] = rank;
  return is_new;
}

}  // namespace kiln
