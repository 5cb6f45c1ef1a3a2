#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "import/common/source.h"
#include "support/system/file.h"

namespace kiln::tflite {

/// Whether the bytes carry TFLite's file identifier. They may still be damaged.
bool is_tflite(std::string_view bytes);

/// TFLite's interpreter lets a program resize any input, whatever the file declares.
enum class InputShapes : uint8_t { Declared, Any };

/// Verifies and opens a model. `name` stands for it in messages. Throws Error if it is damaged.
std::unique_ptr<Source> open_source(Bytes bytes, std::string name,
                                    InputShapes shapes = InputShapes::Declared);

/// The builtin and custom ops that can be imported, sorted. Flex ops are not listed.
std::vector<std::string> supported_ops();

}  // namespace kiln::tflite
