#pragma once

#include <string>
#include <vector>

#include "kiln/kiln.h"

namespace kiln::cli {

/// Whether the array is one score, or rows of scores, for each label. With ImageNet's labels,
/// either side may lack the other's background class.
bool suits_labels(const Array& scores, const std::vector<std::string>& labels);

/// Prints the `top` classes of each row with their real scores, best first. Without labels, classes
/// go by their numbers.
void print_classes(const Array& scores, const TensorInfo& output,
                   const std::vector<std::string>& labels, int top);

}  // namespace kiln::cli
