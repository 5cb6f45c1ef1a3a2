// Decoders of images, with TensorFlow's choices. They call libjpeg-turbo, libpng and giflib, whose
// code goes into a library with them, so they exist only for the platform that kiln runs on.

#ifndef KILN_RUNTIME_IMAGES_H
#define KILN_RUNTIME_IMAGES_H

#include "runtime/images/settings.h"
#include "runtime/text/text.h"

struct kiln_image {
  int64_t frames;
  int64_t height;
  int64_t width;
  int64_t channels;
  // Whether the decoder writes 16 bits for each value, and not 8.
  int is_deep;
};

// Where a decoder writes the image that it has described. Null if the job measures, or has failed.
unsigned char* kiln_image_pixels(struct kiln_job* job, const struct kiln_image* image);
void kiln_reject_image(struct kiln_job* job, const char* reason);

void kiln_decode_jpeg(struct kiln_job* job, struct kiln_image* image);
void kiln_decode_png(struct kiln_job* job, struct kiln_image* image);
void kiln_decode_gif(struct kiln_job* job, struct kiln_image* image);
void kiln_decode_bmp(struct kiln_job* job, struct kiln_image* image);

#endif
