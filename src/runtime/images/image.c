#include <string.h>

#include "runtime/images/images.h"

// The libraries' references to stderr lead here, since their code cannot reach that of the C
// library from a shared object. Every handler that would print is replaced.
void* kiln_no_stream __asm__("__wrap_stderr");

void kiln_reject_image(struct kiln_job* job, const char* reason) {
  char pattern[101] = "the image is damaged or of an unusual kind: ";
  for (size_t size = strlen(pattern); *reason != 0 && size + 1 < sizeof(pattern); ++reason) {
    const int is_plain = *reason >= ' ' && *reason <= '~' && *reason != '@' && *reason != '#';
    pattern[size++] = (char)(is_plain ? *reason : '?');
  }
  kiln_reject_element(job, pattern);
}

unsigned char* kiln_image_pixels(struct kiln_job* job, const struct kiln_image* image) {
  const double count = (double)image->frames * (double)image->height * (double)image->width *
                       (double)image->channels;
  if (count == 0 || count > INT32_MAX) {
    kiln_reject(job, "an image of # by # pixels is empty, or has over 2 billion values",
                kiln_span("", 0), image->width, image->height);
  }
  const int fits = !job->measures && count == (double)job->outputs[0].count;
  return fits && job->status == 0 ? KILN_OUT(unsigned char, 0) : NULL;
}

static int starts_with(struct kiln_string file, const char* mark) {
  return file.size >= strlen(mark) && memcmp(file.data, mark, strlen(mark)) == 0;
}

// Widens the values where they lie, from the last to the first.
static void widen(struct kiln_job* job, int is_deep) {
  char* values = KILN_OUT(char, 0);
  for (int64_t i = job->outputs[0].count - 1; i >= 0; --i) {
    uint16_t value = (unsigned char)values[i];
    if (is_deep) {
      memcpy(&value, values + (2 * i), 2);
    }
    const float real = (float)value * (is_deep ? 1.0F / 65535 : 1.0F / 255);
    value = (uint16_t)(is_deep ? value : value << 8);
    if (job->settings[KILN_IMAGE_DEPTH] == 4) {
      memcpy(values + (4 * i), &real, 4);
    } else {
      memcpy(values + (2 * i), &value, 2);
    }
  }
}

// (a scalar file[, the Int64 top, left, height and width of a JPEG's part]) -> its values, or when
// it measures its frames, height, width and channels.
KILN_DEFINE_ROUTINE(decode_image) {
  const struct kiln_string file = kiln_element(job);
  struct kiln_image image = {1, 0, 0, job->settings[KILN_IMAGE_CHANNELS], 0};
  if (starts_with(file, "\xff\xd8\xff")) {
    kiln_decode_jpeg(job, &image);
  } else if (job->input_count > 1 || image.channels < 0) {
    kiln_reject_element(job, "it is not a JPEG file");
  } else if (starts_with(file, "\x89PNG\r\n\x1a\n")) {
    kiln_decode_png(job, &image);
  } else if (starts_with(file, "GIF8")) {
    kiln_decode_gif(job, &image);
  } else if (starts_with(file, "BM")) {
    kiln_decode_bmp(job, &image);
  } else {
    kiln_reject_element(job, "'@' is not a JPEG, PNG, GIF or BMP file");
  }
  if (job->measures) {
    const int64_t sizes[] = {image.frames, image.height, image.width, image.channels};
    memcpy(KILN_OUT(int64_t, 0), sizes, sizeof(sizes));
  } else if (job->status == 0 && job->settings[KILN_IMAGE_DEPTH] > 1) {
    widen(job, image.is_deep);
  }
}
