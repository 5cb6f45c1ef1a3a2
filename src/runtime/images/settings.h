#ifndef KILN_RUNTIME_IMAGES_SETTINGS_H
#define KILN_RUNTIME_IMAGES_SETTINGS_H

// The settings of the routine decode_image.
enum {
  KILN_IMAGE_CHANNELS,     // 0 for the file's own, or -1 to measure a JPEG as it is stored.
  KILN_IMAGE_DEPTH,        // The bytes of a value of the result: 1, 2, or 4 for a float.
  KILN_IMAGE_ANIMATION,    // One of those below.
  KILN_IMAGE_RATIO,        // The next three are for JPEG.
  KILN_IMAGE_IS_ACCURATE,  // Of the inverse cosine transform.
  KILN_IMAGE_IS_FANCY      // Of upscaling its colours.
};

// What becomes of a GIF file.
enum { KILN_GIF_REFUSED, KILN_GIF_STILL, KILN_GIF_FIRST_FRAME, KILN_GIF_ALL_FRAMES };

#endif
