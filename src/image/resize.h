/* Antialiased resizing, to the same bytes as Pillow's Image.resize() with a box. The pixels meet
 * integer arithmetic only, so every processor gives those bytes. */
#ifndef KEEL_IMAGE_RESIZE_H
#define KEEL_IMAGE_RESIZE_H

#include "image/view.h"

/* Fills `output` with the view, whose region is in the pixels of `source` and puts the centre of
 * every output within it. The filter reaches past the region's edges, so this is a part of the
 * resized picture, with no seam. */
keel_status image_resize(const image *source, image_view view, image_filter filter,
                         const image *output, keel_error *error);
/* The most that it holds, for any view and any output up to this size. */
size_t image_resize_bytes(image_size source, image_filter filter, image_size output);

#endif
