/* The driver of lane and item kernels: tasks take lines, and channels when lines are few. */
#include "device/cpu/driver.h"

/* Tasks share no bunch, and so no cache line either. */
enum { CHANNEL_UNIT = 32 };

int tasks_by_bytes(const launch *l, int64_t units, int threads) {
    /* Less than this is done sooner than another thread can be told of it. */
    enum { TASK_BYTES = 48 << 10, TASKS_PER_THREAD = 8 };
    int64_t bytes = 0;
    for (int slot = 0; slot < l->footprint.operand_count; slot++) bytes += l->footprint.bytes[slot];
    int64_t tasks = min_i64(bytes / TASK_BYTES, threads > 1 ? threads * TASKS_PER_THREAD : 1);
    if (tasks > threads) tasks -= tasks % threads;
    return (int)max_i64(1, min_i64(tasks, units));
}

static cpu_plan plan(const launch *l, const cpu_isa *isa, int threads) {
    (void)isa;
    launch_grid grid = l->footprint.grid;
    int tasks =
        tasks_by_bytes(l, (int64_t)grid.lines * pieces_of(grid.channels, CHANNEL_UNIT), threads);
    int line_parts = min_int(tasks, grid.lines);
    return (cpu_plan){.parts = {1, line_parts, tasks / line_parts}};
}

static void run(const cpu_task *task) {
    launch_grid grid = task->launch->footprint.grid;
    range channels = units_of_part(grid.channels, CHANNEL_UNIT, task->parts[2], task->part[2]);
    task->isa->run_grid(task->launch, task->operands,
                        part_of(grid.lines, task->parts[1], task->part[1]), channels);
}

const cpu_driver grid_driver = {plan, run};
