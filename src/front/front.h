#pragma once

// All that the command line and the Python module may use beyond include/kiln.

#include "front/access.h"
#include "front/tflite_file.h"
#include "tools/inputs/input_files.h"
#include "tools/inputs/sample_files.h"
#include "tools/inputs/tensor_file.h"
#include "tools/peak/peak.h"
#include "tools/tune/tune.h"

// Plumbing that knows nothing of models.
#include "support/ascii.h"
#include "support/error.h"
#include "support/formats/base64.h"
#include "support/interrupt.h"
#include "support/limits.h"
#include "support/numbers.h"
#include "support/spelling.h"
#include "support/strings.h"
#include "support/system/paths.h"
#include "support/system/shell.h"
#include "support/system/staged_file.h"
#include "support/system/termination.h"
#include "support/turns.h"
