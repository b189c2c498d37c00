/* What all calls share: how they report failure, and how their texts are released. */
#ifndef KEEL_STATUS_H
#define KEEL_STATUS_H

/* KEEL_LINKAGE and KEEL_API serve these headers, and are no part of the API. */
#ifdef __cplusplus
#define KEEL_LINKAGE extern "C"
#else
#define KEEL_LINKAGE extern
#endif

#ifdef __GNUC__
#define KEEL_API KEEL_LINKAGE __attribute__((visibility("default")))
#else
#define KEEL_API KEEL_LINKAGE
#endif

/* The values up to KEEL_EDEVICE are also the exit codes of the `keel` command. */
typedef enum keel_status {
    KEEL_OK = 0,
    KEEL_ESYSTEM = 1,    /* the operating system refused something */
    KEEL_EINPUT = 2,     /* bad usage, shapes, settings or data */
    KEEL_EMEMORY = 3,    /* the job does not fit */
    KEEL_ENONFINITE = 4, /* a NaN or an infinity arose */
    KEEL_EDEVICE = 5,    /* a device failed */
    KEEL_ESTOPPED = 6,   /* the listener asked to stop */
} keel_status;

/* Written only by a call that fails. */
typedef struct keel_error {
    keel_status status;
    char message[8192]; /* UTF-8, one or more lines, no final newline */
} keel_error;

/* Releases JSON that a call gave back. It accepts NULL. */
KEEL_API void keel_free(void *memory);

/* The release, as "MAJOR.MINOR.PATCH". Equal bits are promised within one release. */
KEEL_API const char *keel_version(void);

#endif
