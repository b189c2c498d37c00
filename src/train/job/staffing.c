#include "train/job/staffing.h"

#include <inttypes.h>

static int64_t full_batch(const job *j) {
    return min_i64(j->recipe.batch, (int64_t)j->data->train.count);
}

int64_t job_groups(const job *j) {
    return group_count(full_batch(j), j->recipe.group);
}

void append_devices(const job *j, strbuf *text) {
    const team *t = store_team(j->net.store);
    strbuf_format(text, "%s", t->description);
    if (t->ranks > 1)
        strbuf_format(text, " of rank 0; %d ranks have %d devices in all", t->ranks, t->members);
}

static void warn_of_idle_devices(const job *j, int devices) {
    int64_t batch = full_batch(j), groups = job_groups(j);
    if (groups >= devices) return;
    short_text cure = {"a larger --batch"};
    if (batch >= devices)
        (void)snprintf(cure.text, sizeof cure.text, "--group %" PRId64, batch / devices);
    report_warning(j->report,
                   "%" PRId64 " of the %d devices will be idle, since a batch of %" PRId64
                   " is %" PRId64 " group%s at --group %" PRId64
                   "; %s would use them all, and changes the result",
                   devices - groups, devices, batch, groups, groups == 1 ? "" : "s",
                   j->recipe.group, cure.text);
}

static void warn_of_idle_cores(const job *j, const team *t) {
    int idle = cluster_place_of(t->cluster).idle_cores;
    bool uses_cores = false;
    for (int replica = 0; replica < t->replicas; replica++)
        uses_cores |= !t->work[replica].device->has_own_memory;
    if (idle > 0 && uses_cores)
        report_warning(j->report,
                       "mpirun's binding leaves %d core%s of rank 0's machine idle; with `mpirun "
                       "--bind-to none` the ranks share all cores",
                       idle, idle == 1 ? "" : "s");
}

void warn_of_idleness(const job *j) {
    const team *t = store_team(j->net.store);
    warn_of_idle_devices(j, t->members);
    warn_of_idle_cores(j, t);
}
