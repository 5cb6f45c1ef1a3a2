#pragma once

// A few results have a rank that only their data tells. A program guesses each, and a run that
// finds another fails with a message from which the next program learns it.

#include <map>
#include <string>
#include <string_view>

namespace kiln {

/// By the number of each such result, counted from 1 as the importer meets them.
using OpenRanks = std::map<int, int>;

/// The end of that message.
std::string describe_found_rank(int number, int rank);

/// Notes what the message of a failed run says of a rank. False if it says nothing new.
bool learn_rank(std::string_view message, OpenRanks& ranks);

}  // namespace kiln
