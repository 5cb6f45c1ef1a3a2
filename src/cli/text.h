#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "kiln/options.h"

namespace kiln::cli {

// Readers of the words on a command line. They ignore the locale, and throw Error on a malformed
// word, saying what was expected.

/// Splits NAME=VALUE at its last equals sign, since a name may hold any character.
std::pair<std::string, std::string> split_assignment(const std::string& word);
/// A whole number from 1 up.
int parse_count(std::string_view word);
double parse_number(std::string_view word);
/// As in "1%" or "0.01".
double parse_share(std::string_view word);
/// Numbers between commas.
std::vector<float> parse_floats(std::string_view word);
/// Dimensions between commas. The empty word is a scalar's shape.
std::vector<Dimension> parse_shape(std::string_view word);
/// true, false or a number as a scalar; several between commas, or any in brackets, as a vector.
Array parse_literal(std::string_view word);

/// As in "12.3 MB".
std::string format_bytes(int64_t bytes);
/// As in "1.23 ms".
std::string format_seconds(double seconds);

/// Prints rows with their columns aligned. `alignment` has a '<' or '>' for each column.
void print_table(const std::vector<std::vector<std::string>>& rows, std::string_view alignment,
                 std::string_view indent = "  ");

/// Prints a remark that is no result.
void print_note(std::string_view note);

}  // namespace kiln::cli
