#include "base/machine.h"

#include <limits.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum { PATH_BYTES = 1024, UNKNOWN = -1 };

/* The number after `key` on the first line of a file that starts with it, else UNKNOWN; and in
 * `next`, if that is not NULL, the number after that. */
static int64_t read_number(const char *folder, const char *name, const char *key, int64_t *next) {
    char path[2 * PATH_BYTES], line[256];
    (void)snprintf(path, sizeof path, "%s/%s", folder, name);
    FILE *file = fopen(path, "re");
    if (!file) return UNKNOWN;
    int64_t number = UNKNOWN;
    while (fgets(line, sizeof line, file)) {
        if (strncmp(line, key, strlen(key)) != 0) continue;
        char *start = line + strlen(key), *end;
        int64_t parsed = strtoll(start, &end, 10);
        if (end != start) number = parsed;
        if (next) *next = strtoll(end, NULL, 10);
        break;
    }
    (void)fclose(file);
    return number;
}

/* The least that `limit_of` gives for this process's cgroup and those above it. `controller` is
 * "" for version 2. In a container the inner folders are missing, and the root holds the limit. */
static int64_t cgroup_limit(const char *controller, int64_t (*limit_of)(const char *folder)) {
    FILE *file = fopen("/proc/self/cgroup", "re");
    if (!file) return INT64_MAX;
    char line[PATH_BYTES / 2], marker[32], folder[PATH_BYTES];
    (void)snprintf(marker, sizeof marker, ":%s:", controller);
    int root = snprintf(folder, sizeof folder, "/sys/fs/cgroup/%s", controller);
    while (fgets(line, sizeof line, file)) {
        line[strcspn(line, "\n")] = '\0';
        const char *found = strstr(line, marker);
        if (found)
            (void)snprintf(folder + root, sizeof folder - (size_t)root, "%s",
                           found + strlen(marker));
    }
    (void)fclose(file);
    int64_t least = limit_of(folder);
    for (char *slash; (slash = strrchr(folder + root, '/'));) {
        *slash = '\0';
        least = min_i64(least, limit_of(folder));
    }
    return least;
}

static int64_t cores_in(int64_t quota, int64_t period) {
    return quota > 0 && period > 0 ? ceil_div(quota, period) : INT64_MAX;
}

static int64_t quota_v2(const char *folder) {
    int64_t period = 0, quota = read_number(folder, "cpu.max", "", &period);
    return cores_in(quota, period);
}

static int64_t quota_v1(const char *folder) {
    return cores_in(read_number(folder, "cpu.cfs_quota_us", "", NULL),
                    read_number(folder, "cpu.cfs_period_us", "", NULL));
}

int core_set_size(const core_set *set) {
    int size = 0;
    for (size_t i = 0; i < COUNT(set->bits); i++) size += __builtin_popcountll(set->bits[i]);
    return size;
}

bool core_sets_overlap(const core_set *a, const core_set *b) {
    for (size_t i = 0; i < COUNT(a->bits); i++)
        if (a->bits[i] & b->bits[i]) return true;
    return false;
}

void core_set_add(core_set *set, const core_set *more) {
    for (size_t i = 0; i < COUNT(set->bits); i++) set->bits[i] |= more->bits[i];
}

static core_set cores_of(pid_t process) {
    cpu_set_t allowed;
    bool is_known = sched_getaffinity(process, sizeof allowed, &allowed) == 0;
    core_set cores = {0};
    size_t most = CHAR_BIT * sizeof cores.bits;
    size_t end = is_known ? most : (size_t)min_i64(sysconf(_SC_NPROCESSORS_ONLN), (int64_t)most);
    for (size_t cpu = 0; cpu < end; cpu++) {
        if (is_known && !CPU_ISSET(cpu, &allowed)) continue;
        char folder[PATH_BYTES];
        (void)snprintf(folder, sizeof folder, "/sys/devices/system/cpu/cpu%zu/topology", cpu);
        size_t core = (size_t)read_number(folder, "thread_siblings_list", "", NULL);
        if (core > cpu) core = cpu; /* unknown */
        cores.bits[core / 64] |= UINT64_C(1) << core % 64;
    }
    return cores;
}

core_set machine_core_set(void) {
    return cores_of(0);
}

core_set machine_parent_core_set(void) {
    return cores_of(getppid());
}

int machine_core_quota(void) {
    int64_t quota = min_i64(cgroup_limit("", quota_v2), cgroup_limit("cpu,cpuacct", quota_v1));
    return (int)min_i64(quota, INT_MAX);
}

const char *machine_variable(const char *name) {
    return getenv(name);
}

int machine_processors(void) {
    cpu_set_t allowed;
    if (sched_getaffinity(0, sizeof allowed, &allowed) == 0) return CPU_COUNT(&allowed);
    return (int)max_i64(1, sysconf(_SC_NPROCESSORS_ONLN));
}

int machine_cores(void) {
    core_set cores = machine_core_set();
    return (int)max_i64(1, min_i64(core_set_size(&cores), machine_core_quota()));
}

static int64_t room_in(const char *folder, const char *limit_file, const char *usage_file) {
    int64_t limit = read_number(folder, limit_file, "", NULL);
    if (limit < 0) return INT64_MAX;
    int64_t cache = max_i64(0, read_number(folder, "memory.stat", "inactive_file ", NULL)) +
                    max_i64(0, read_number(folder, "memory.stat", "active_file ", NULL));
    return max_i64(0, limit - max_i64(0, read_number(folder, usage_file, "", NULL) - cache));
}

static int64_t room_v2(const char *folder) {
    return room_in(folder, "memory.max", "memory.current");
}

static int64_t room_v1(const char *folder) {
    return room_in(folder, "memory.limit_in_bytes", "memory.usage_in_bytes");
}

uint64_t machine_free_memory(void) {
    int64_t kib = read_number("/proc", "meminfo", "MemAvailable:", NULL);
    int64_t available = kib >= 0 ? kib * 1024 : sysconf(_SC_AVPHYS_PAGES) * sysconf(_SC_PAGESIZE);
    int64_t allowed = min_i64(cgroup_limit("", room_v2), cgroup_limit("memory", room_v1));
    return (uint64_t)min_i64(available, allowed);
}

uint64_t machine_peak_bytes(void) {
    return (uint64_t)max_i64(0, read_number("/proc/self", "status", "VmHWM:", NULL)) * 1024;
}

static double read_clock(clockid_t clock) {
    struct timespec now;
    (void)clock_gettime(clock, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

double machine_seconds(void) {
    return read_clock(CLOCK_MONOTONIC);
}

double machine_time_of_day(void) {
    return read_clock(CLOCK_REALTIME);
}

void machine_pause(double seconds_waited) {
    if (seconds_waited < 0.05)
        (void)sched_yield();
    else
        (void)nanosleep(&(struct timespec){.tv_nsec = 100000}, NULL);
}

void machine_sleep(int seconds) {
    (void)nanosleep(&(struct timespec){.tv_sec = seconds}, NULL);
}

short_text machine_name(void) {
    short_text name = {0};
    (void)gethostname(name.text, sizeof name.text - 1);
    return name;
}
