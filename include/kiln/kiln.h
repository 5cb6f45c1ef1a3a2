#pragma once

// Tensorkiln's whole C++ API.
//
//     kiln::Session session(kiln::Model("model.tflite"));
//     const std::vector<kiln::Array> outputs = session.run({kiln::read_npy("image.npy")});

#include "kiln/cache.h"
#include "kiln/convert.h"
#include "kiln/inspect.h"
#include "kiln/model.h"
#include "kiln/named_arrays.h"
#include "kiln/quantize.h"
#include "kiln/session.h"
#include "kiln/verify.h"
