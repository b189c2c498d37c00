/* How a call reports failure. */
#ifndef KEEL_STATUS_H
#define KEEL_STATUS_H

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

/* The release, as "MAJOR.MINOR.PATCH". Equal bits are promised within one release. */
KEEL_API const char *keel_version(void);

#endif
