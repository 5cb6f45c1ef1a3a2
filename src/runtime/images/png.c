#include <png.h>
#include <string.h>

#include "runtime/images/images.h"

static void leave(png_structp png, const char* reason) {
  kiln_reject_image(png_get_error_ptr(png), reason);
  png_longjmp(png, 1);
}

static void ignore(png_structp png, const char* warning) {
  (void)png;
  (void)warning;
}

static void take_bytes(png_structp png, png_bytep to, size_t size) {
  struct kiln_string* rest = png_get_io_ptr(png);
  if (size > rest->size) {
    png_error(png, "the PNG file is truncated");
  }
  memcpy(to, rest->data, size);
  *rest = kiln_after(*rest, size);
}

static void choose_form(png_structp png, png_infop info, struct kiln_image* image) {
  const int type = png_get_color_type(png, info);
  const int depth = png_get_bit_depth(png, info);
  const int has_key = png_get_valid(png, info, PNG_INFO_tRNS) != 0;
  const int has_alpha = has_key || (type & PNG_COLOR_MASK_ALPHA) != 0;
  const int is_grey = (type & PNG_COLOR_MASK_COLOR) == 0;
  if (image->channels == 0) {
    image->channels = type == PNG_COLOR_TYPE_PALETTE ? 3 + has_key : png_get_channels(png, info);
  }
  if (image->channels % 2 == 1) {
    png_set_strip_alpha(png);
  } else if (has_key) {
    png_set_tRNS_to_alpha(png);
  } else if (!has_alpha) {
    // TensorFlow's opaque is the highest value of the file's depth, even below 8 bits.
    png_set_add_alpha(png, (1U << depth) - 1, PNG_FILLER_AFTER);
  }
  if (image->is_deep) {
    png_set_swap(png);
  } else {
    png_set_strip_16(png);
  }
  png_set_packing(png);
  if (type == PNG_COLOR_TYPE_PALETTE) {
    png_set_palette_to_rgb(png);
  } else if (is_grey && depth < 8) {
    png_set_expand_gray_1_2_4_to_8(png);
  }
  if (is_grey && image->channels >= 3) {
    png_set_gray_to_rgb(png);
  } else if (!is_grey && image->channels < 3) {
    png_set_rgb_to_gray(png, 1, 0.299, 0.587);
  }
}

static void read_image(struct kiln_job* job, png_structp png, png_infop info,
                       struct kiln_image* image) {
  png_read_info(png, info);
  image->height = png_get_image_height(png, info);
  image->width = png_get_image_width(png, info);
  image->is_deep = job->settings[KILN_IMAGE_DEPTH] > 1;
  const int64_t bytes = image->is_deep && png_get_bit_depth(png, info) == 16 ? 2 : 1;
  choose_form(png, info, image);
  unsigned char* to = kiln_image_pixels(job, image);
  if (to == NULL) {
    return;
  }
  const int passes = png_set_interlace_handling(png);
  png_read_update_info(png, info);
  const int64_t stride = image->width * image->channels * bytes;
  if ((int64_t)png_get_rowbytes(png, info) != stride) {
    png_error(png, "it cannot give those channels");
  }
  for (int64_t row = 0; row < passes * image->height; ++row) {
    png_read_row(png, to + (row % image->height * stride), NULL);
  }
  png_read_end(png, info);
  for (int64_t i = job->outputs[0].count - 1; image->is_deep && bytes == 1 && i >= 0; --i) {
    to[2 * i] = to[(2 * i) + 1] = to[i];
  }
}

void kiln_decode_png(struct kiln_job* job, struct kiln_image* image) {
  struct kiln_string rest = kiln_element(job);
  png_structp png = png_create_read_struct(PNG_LIBPNG_VER_STRING, job, leave, ignore);
  png_infop info = png_create_info_struct(png);
  if (info == NULL) {
    job->status = KILN_ENTRY_OUT_OF_MEMORY;
  } else if (setjmp(png_jmpbuf(png)) == 0) {
    png_set_read_fn(png, &rest, take_bytes);
    // Compressed texts and profiles do not change the pixels, and may be made to take any time.
    png_set_keep_unknown_chunks(png, PNG_HANDLE_CHUNK_NEVER, (png_const_bytep) "zTXt\0iTXt", 2);
    read_image(job, png, info, image);
  }
  png_destroy_read_struct(&png, &info, NULL);
}
