/* The classes of masks, each with the value that stands for it. */
#ifndef KEEL_DATA_MASK_LEGEND_H
#define KEEL_DATA_MASK_LEGEND_H

#include "base/arena.h"
#include "base/error.h"
#include "data/dictionary.h"
#include "data/mask/rule.h"

/* It may still hold the class that is ignored. */
typedef struct mask_legend {
    const char *names[MASK_MAX_VALUES];
    mask_value values[MASK_MAX_VALUES];
    size_t count;
    bool gives_colours; /* the file did; if not, the values are yet to be chosen */
} mask_legend;

/* From the lines of a file of classes. A line is a name, with a colour before or after it or with
 * none: "sky", "sky #808080", "sky,128,128,128", "sky:128,128,128::", "128 128 128 sky". */
keel_status legend_read(arena *a, const dictionary *lines, const char *path, mask_legend *legend,
                        keel_error *error);
/* The place of a value, or `count`. */
size_t legend_find(const mask_legend *legend, mask_value v);
void legend_remove(mask_legend *legend, size_t place);

/* The colour that Pascal VOC gives an index, as LabelMe and CVAT do too. */
mask_value voc_colour(size_t index);

#endif
