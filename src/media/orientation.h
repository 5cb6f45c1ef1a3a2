#pragma once

#include "kiln/array.h"
#include "media/image.h"

namespace kiln::media {

/// The pixels as a viewer shows them: turned and mirrored as the EXIF orientation says, if any.
Array turn_upright(const Image& image);

}  // namespace kiln::media
