/* The records of a TensorBoard event file. Each is an event between its length and checksums. */
#ifndef KEEL_FORMATS_TENSORBOARD_EVENT_H
#define KEEL_FORMATS_TENSORBOARD_EVENT_H

#include "base/strbuf.h"

enum { MOST_EVENT_SCALARS = 5 };

typedef struct event_scalar {
    short_text tag;
    float value;
} event_scalar;

/* One with no scalars gives the format's version, and begins a file. */
typedef struct scalar_event {
    int64_t step;
    event_scalar scalars[MOST_EVENT_SCALARS];
    size_t count;
} scalar_event;

typedef struct event_record {
    uint8_t bytes[64 + MOST_EVENT_SCALARS * (sizeof(event_scalar) + 16)];
    size_t size;
} event_record;

/* The time is in seconds since 1970, and does not change a record's size. */
event_record event_encode(const scalar_event *event, double time);
/* Whether the record is whole and holds this event, of whatever time. */
bool event_record_holds(const event_record *record, const scalar_event *event);

#endif
