/* Times a trained network on inputs that are in memory: predict WEIGHTS BATCH SECONDS
 *
 * It is the network of `keel predict`, on the CPU, from standardised features to logits. Prints
 * `samples_per_second` and `peak_bytes`, as `keel train --json` does. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/machine.h"
#include "train/job/trained.h"

enum { WARM_UP_BATCHES = 2 };

static keel_status load(trained *t, const options *o, reporter *report, int64_t batch,
                        keel_error *error) {
    TRY(trained_open(t, o, report, error));
    TRY(trained_build(t, o, report, error));
    t->net.chunk = batch;
    TRY(network_plan_streaming(&t->net, 0, error));
    TRY(trained_load(t, o, error));
    /* Spread over -1 to 1, with no pattern that a row repeats. */
    size_t count = (size_t)batch * schema_features(&t->file.schema);
    for (size_t i = 0; i < count; i++)
        t->net.features[i] = (float)(uint32_t)(i * 2654435761U) / 0x1p31F - 1;
    return KEEL_OK;
}

static keel_status time_batches(network *n, double seconds, keel_error *error) {
    for (int i = 0; i < WARM_UP_BATCHES; i++) TRY(network_infer(n, n->chunk, error));
    double start = machine_seconds(), elapsed;
    int64_t samples = 0;
    do {
        TRY(network_infer(n, n->chunk, error));
        samples += n->chunk;
        elapsed = machine_seconds() - start;
    } while (elapsed < seconds);
    printf("{\"samples_per_second\": %f, \"peak_bytes\": %" PRIu64 "}\n", (double)samples / elapsed,
           machine_peak_bytes());
    return KEEL_OK;
}

int main(int count, char **arguments) {
    int64_t batch = count == 4 ? strtoll(arguments[2], NULL, 10) : 0;
    if (batch < 1) {
        (void)fprintf(stderr, "usage: predict WEIGHTS BATCH SECONDS\n");
        return EXIT_FAILURE;
    }
    options o = {.run = arguments[1], .device = "cpu"};
    reporter report = {0};
    trained t = {0};
    keel_error error;
    keel_status status = load(&t, &o, &report, batch, &error);
    if (status == KEEL_OK) status = time_batches(&t.net, strtod(arguments[3], NULL), &error);
    if (status != KEEL_OK) (void)fprintf(stderr, "%s\n", error.message);
    trained_close(&t);
    return status == KEEL_OK ? EXIT_SUCCESS : EXIT_FAILURE;
}
