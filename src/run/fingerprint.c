/* Hashes of a store's contents. */
#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

#include "run/store.h"

static keel_status hash_tensor(keel_store *store, const state_spec *spec, int replica,
                               uint64_t *hash, keel_error *error) {
    size_t bytes = (size_t)state_bytes(spec);
    float *values = calloc(bytes, 1);
    keel_status status =
        values ? store_read_replica(store, spec, replica, values, error) : fail_memory(error);
    if (status == KEEL_OK) {
        /* Processors differ in which NaN they make. */
        for (size_t i = 0; i < bytes / sizeof *values; i++)
            if (isnan(values[i])) values[i] = NAN;
        *hash = XXH64(values, bytes, XXH64(spec->name, strlen(spec->name), *hash));
    }
    free(values);
    return status;
}

static keel_status hash_replica(keel_store *store, int replica, uint64_t *fingerprint,
                                keel_error *error) {
    uint64_t hash = 0;
    for (size_t i = 0; i < store_count(store); i++)
        TRY(hash_tensor(store, store_at(store, i), replica, &hash, error));
    *fingerprint = hash;
    return KEEL_OK;
}

keel_status store_fingerprint(keel_store *store, uint64_t *fingerprint, keel_error *error) {
    return hash_replica(store, 0, fingerprint, error);
}

keel_status store_check_replicas(keel_store *store, keel_error *error) {
    static const char advice[] = "`keel verify` finds where a device goes wrong";
    const team *t = store_team(store);
    if (t->members == 1) return KEEL_OK;
    uint64_t first, other;
    TRY(hash_replica(store, 0, &first, error));
    for (int replica = 1; replica < t->replicas; replica++) {
        TRY(hash_replica(store, replica, &other, error));
        if (other != first)
            return fail(error, KEEL_EDEVICE, "%s and %s no longer hold the same weights; %s",
                        t->work[0].device->name.text, t->work[replica].device->name.text, advice);
    }
    const void *all;
    TRY(cluster_gather(t->cluster, &first, sizeof first, &all, error));
    const uint64_t *by_rank = all;
    for (int rank = 1; rank < t->ranks; rank++)
        if (by_rank[rank] != by_rank[0])
            return fail(error, KEEL_EDEVICE, "ranks 0 and %d no longer hold the same weights; %s",
                        rank, advice);
    return KEEL_OK;
}
