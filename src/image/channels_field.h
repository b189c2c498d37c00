/* A setting that has a number for each channel of a photo, such as its mean. */
#ifndef KEEL_IMAGE_CHANNELS_FIELD_H
#define KEEL_IMAGE_CHANNELS_FIELD_H

#include "base/field.h"

extern const field_type field_channels; /* float[3]; one number stands for all */

#endif
