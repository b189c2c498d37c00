/* What this machine offers for --device, and why anything is missing. */
#ifndef KEEL_DEVICE_SURVEY_H
#define KEEL_DEVICE_SURVEY_H

#include "base/arena.h"
#include "base/error.h"

typedef struct surveyed_device {
    const char *name;        /* as for --device: "opencl:0" */
    const char *description; /* "opencl:0 (AMD Radeon RX 7900 XT)" */
    bool has_own_memory;     /* else the next two are the host's */
    uint64_t total_bytes;    /* 0 if unknown, like the next */
    uint64_t free_bytes;
    const char *problem; /* why it is refused, as inexact or broken; NULL if it proved itself */
    bool automatic;      /* whether "auto" takes it */
    const char *vendor;  /* its library for --engine vendor, or NULL */
} surveyed_device;

typedef struct absent_driver {
    const char *name; /* "cuda" */
    const char *reason;
} absent_driver;

typedef struct device_survey {
    LIST(surveyed_device) devices; /* "cpu" is the first */
    LIST(absent_driver) absent;
} device_survey;

/* Opens and proves each device in turn, which takes seconds while the kernel cache is cold. A
 * device or driver that fails is described, and is no failure here. The result lives in `a`. */
keel_status devices_survey(arena *a, device_survey *survey, keel_error *error);

#endif
