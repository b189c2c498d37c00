/* Prepares a photo a few times, on a thread as the loader does. Prints as JSON the
 * bytes that were promised and those that the system counted.
 *
 *     picture_memory FILE AREA      (of a random crop, as a share; 0 for the centre crop) */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "image/prepare.h"

enum { SIDE = 224, EPOCHS = 2 };

static const image_preparation preparation = {{SIDE, SIDE}, 0.875, .filter = FILTER_BICUBIC};
static image_augmentation augmentation = {.aspect = {0.75, 4.0 / 3}};
static uint8_t pixels[SIDE * SIDE * IMAGE_CHANNELS];
static keel_error error;

static long resident(const char *kind) {
    char line[256];
    long kibibytes = -1;
    FILE *status = fopen("/proc/self/status", "r");
    while (status && fgets(line, sizeof line, status))
        if (strstr(line, kind) == line) kibibytes = strtol(line + strlen(kind), NULL, 10);
    if (kibibytes < 0 || fclose(status) != 0) abort();
    return kibibytes * 1024;
}

static keel_status measure(const image_file *file) {
    memset(pixels, 1, sizeof pixels);
    long before = resident("RssAnon:");
    image_facts facts;
    TRY(image_probe(file, &facts, &error));
    for (sample_key key = {0}; key.epoch < EPOCHS; key.epoch++)
        TRY(image_prepare(file, &facts, &preparation, &augmentation, key, pixels, &error));
    printf("{\"promised_peak\": %zu, \"peak\": %ld, \"promised_kept\": %zu, \"kept\": %ld}\n",
           image_prepare_bytes(&facts, &preparation, &augmentation),
           resident("VmHWM:") - resident("RssFile:") - resident("RssShmem:") - before,
           facts.kept_bytes, resident("RssAnon:") - before);
    return KEEL_OK;
}

/* NULL on success. */
static void *work(void *path) {
    image_file file;
    keel_status status = image_file_read(path, &file, &error);
    if (status == KEEL_OK) status = measure(&file);
    image_file_release(&file);
    return status == KEEL_OK ? NULL : error.message;
}

int main(int count, char **arguments) {
    if (count != 3) return EXIT_FAILURE;
    augmentation.area[0] = augmentation.area[1] = strtod(arguments[2], NULL);
    augmentation.chance.crop = augmentation.area[0] > 0;
    pthread_t thread;
    void *message;
    if (pthread_create(&thread, NULL, work, arguments[1]) || pthread_join(thread, &message))
        return EXIT_FAILURE;
    if (message) (void)fputs(message, stderr);
    return message ? EXIT_FAILURE : EXIT_SUCCESS;
}
