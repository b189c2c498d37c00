#include "device/choice.h"

#include <string.h>

#include "base/machine.h"
#include "device/cpu/cpu.h"
#include "device/ref.h"

typedef struct name_range {
    const char *start;
    int length;
} name_range;

static bool is_named(name_range name, const char *wanted) {
    return strlen(wanted) == (size_t)name.length &&
           strncmp(name.start, wanted, strlen(wanted)) == 0;
}

static keel_status split_names(const char *list, name_range *names, int *count, keel_error *error) {
    for (*count = 0; *count < MAX_DEVICES; list++) {
        name_range name = names[(*count)++] = (name_range){list, (int)strcspn(list, ",")};
        list += name.length;
        if (*list == '\0') return KEEL_OK;
    }
    return fail(error, KEEL_EINPUT, "at most %d devices can be listed", MAX_DEVICES);
}

static keel_status open_named(name_range name, int threads, device **d, keel_error *error) {
    if (is_named(name, "cpu")) return cpu_open(threads, d, error);
    if (is_named(name, "ref")) return ref_open(d, error);
    return fail(error, KEEL_EINPUT, "there is no device \"%.*s\"; choose auto, cpu or ref",
                name.length, name.start);
}

keel_status devices_open(const device_request *request, device_set *set, keel_error *error) {
    *set = (device_set){0};
    if (request->threads < 0 || request->threads > MAX_THREADS)
        return fail(error, KEEL_EINPUT, "%d threads were asked for; 1 to %d can be used",
                    request->threads, MAX_THREADS);
    name_range names[MAX_DEVICES];
    int count, cpus = 0;
    bool automatic = !request->names || strcmp(request->names, "auto") == 0;
    TRY(split_names(automatic ? "cpu" : request->names, names, &count, error));
    for (int i = 0; i < count; i++) cpus += is_named(names[i], "cpu");
    int sharers = max_int(1, cpus) * max_int(1, request->local_ranks);
    int threads = request->threads > 0 ? request->threads : max_int(1, machine_cores() / sharers);
    for (; set->count < count; set->count++) {
        keel_status status = open_named(names[set->count], threads, &set->at[set->count], error);
        if (status == KEEL_OK) continue;
        devices_close(set);
        return status;
    }
    return KEEL_OK;
}

void devices_close(device_set *set) {
    for (int i = 0; i < set->count; i++) set->at[i]->calls->close(set->at[i]);
    set->count = 0;
}
