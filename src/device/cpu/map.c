/* The driver of maps: tasks take rows, across planes, and columns when rows are few. */
#include "device/cpu/blocks.h"

static cpu_plan plan(const launch *l, const cpu_isa *isa, int threads) {
    (void)isa;
    launch_grid grid = l->footprint.grid;
    int rows = grid.lines * grid.columns;
    int tasks = tasks_by_bytes(l, (int64_t)rows * pieces_of(grid.channels, BLOCK_FLOATS), threads);
    int row_parts = min_int(tasks, rows);
    return (cpu_plan){{1, row_parts, tasks / row_parts},
                      .scratch_bytes = evaluator_scratch_bytes(l->arguments.map.body.term_count)};
}

static void run(const cpu_task *task) {
    const map_arguments *a = &task->launch->arguments.map;
    int plane_rows = a->body.dim[ROW_AXIS], columns = a->body.dim[COLUMN_AXIS];
    range rows =
        part_of(task->launch->footprint.grid.lines * plane_rows, task->parts[1], task->part[1]);
    range own = units_of_part(columns, BLOCK_FLOATS, task->parts[2], task->part[2]);
    block region = {.column = own.first, .columns = own.end - own.first};
    evaluator e;
    evaluator_start(&e, task, &a->body, task->scratch);
    for (int row = rows.first; row < rows.end; row += region.rows) {
        region.row = row % plane_rows;
        region.rows = min_int(plane_rows - region.row, rows.end - row);
        evaluator_seek(&e, row / plane_rows);
        evaluate_into(&e, &a->output, region);
    }
}

const cpu_driver map_driver = {plan, run};
