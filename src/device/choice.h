/* From a --device list to open devices. */
#ifndef KEEL_DEVICE_CHOICE_H
#define KEEL_DEVICE_CHOICE_H

#include "device/device.h"

enum { MAX_THREADS = 1024, MAX_DEVICES = 32 };

/* Whose kernels do the contractions. */
typedef enum engine_choice { ENGINE_OWN, ENGINE_VENDOR } engine_choice;

typedef struct device_request {
    const char *names; /* NULL means "auto" */
    int threads;       /* for each CPU device; with 0, they share the cores */
    /* This process, among those of its job on this machine. They share its cores and its GPUs. */
    int local_rank, local_ranks;
    int cores; /* its share; 0 for all that it may use */
    engine_choice engine;
} device_request;

typedef struct device_set {
    device *at[MAX_DEVICES];
    int count;
} device_set;

/* Opens at least one device, or on failure none. */
keel_status devices_open(const device_request *request, device_set *set, keel_error *error);
void devices_close(device_set *set);

#endif
