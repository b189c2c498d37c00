#include "tasks/detect_verdicts.h"

#include <stdio.h>
#include <string.h>

#define NO_PARTNER SIZE_MAX

static size_t most_marks(const task_setup *setup, const sample_set *set) {
    return most_detections(setup->nms, setup->priors->count, setup->schema->class_count) +
           set->most_boxes;
}

/* Either they cannot run out, or merging them frees half. */
static size_t most_cells(const task_setup *setup, const sample_set *set) {
    int64_t classes = (int64_t)setup->schema->class_count + 1;
    return (size_t)min_i64((int64_t)(set->count * most_marks(setup, set)), 2 * classes * classes);
}

size_t box_judge_bytes(const task_setup *setup, const sample_set *set) {
    return most_marks(setup, set) * (sizeof(marked_box) + sizeof(size_t) + sizeof(bool)) +
           confusion_cells_bytes(most_cells(setup, set));
}

box_judge box_judge_create(arena *a, const task_setup *setup, const sample_set *set) {
    size_t marks = most_marks(setup, set), cells = most_cells(setup, set);
    return (box_judge){.nothing = (uint32_t)setup->schema->class_count,
                       .marks = ARENA_NEW(a, marked_box, marks),
                       .partners = ARENA_NEW(a, size_t, marks),
                       .is_taken = ARENA_NEW(a, bool, marks),
                       .cells = ARENA_NEW(a, confusion_cell, cells),
                       .cell_capacity = cells};
}

static size_t take_partner(box_judge *j, const detection *d, const sample_truth *truth,
                           bool of_any_class, float least_overlap) {
    size_t best = NO_PARTNER;
    float most = 0;
    for (size_t t = 0; t < truth->box_count; t++) {
        if (j->is_taken[t] || (!of_any_class && truth->boxes[t].label != d->label)) continue;
        float overlap = box_overlap(d->box, truth->boxes[t].box);
        if (overlap < least_overlap || overlap <= most) continue;
        most = overlap;
        best = t;
    }
    if (best != NO_PARTNER) j->is_taken[best] = true;
    return best;
}

static void mark(box_judge *j, detection object, box_verdict verdict) {
    j->marks[j->mark_count++] = (marked_box){object, verdict};
    j->verdicts[verdict]++;
}

/* Either may be NULL. */
static void judge_pair(box_judge *j, const truth_box *t, const detection *d) {
    if (t && t->difficult) return;
    confusion_cell cell = {t ? (uint32_t)t->label : j->nothing, d ? (uint32_t)d->label : j->nothing,
                           1};
    bool is_right = cell.label == cell.answer;
    if (d) mark(j, *d, is_right ? BOX_FOUND : BOX_FALSE);
    if (t && !is_right) mark(j, (detection){.box = t->box, .label = t->label}, BOX_MISSED);
    if (j->cell_count == j->cell_capacity) j->cell_count = confusion_merge(j->cells, j->cell_count);
    j->cells[j->cell_count++] = cell;
}

void box_judge_add(box_judge *j, const detection *found, size_t count, const sample_truth *truth,
                   float least_overlap) {
    while (count > 0 && found[count - 1].score <= USUAL_THRESHOLD) count--;
    j->mark_count = 0;
    memset(j->verdicts, 0, sizeof j->verdicts);
    memset(j->is_taken, 0, truth->box_count * sizeof *j->is_taken);
    for (size_t i = 0; i < count; i++)
        j->partners[i] = take_partner(j, &found[i], truth, false, least_overlap);
    for (size_t i = 0; i < count; i++) {
        size_t t = j->partners[i];
        if (t == NO_PARTNER) t = take_partner(j, &found[i], truth, true, least_overlap);
        judge_pair(j, t == NO_PARTNER ? NULL : &truth->boxes[t], &found[i]);
    }
    for (size_t t = 0; t < truth->box_count; t++)
        if (!j->is_taken[t]) judge_pair(j, &truth->boxes[t], NULL);
}

void box_judge_explain(const box_judge *j, mistake *m) {
    m->box_count = 0;
    for (box_verdict verdict = 0; verdict < BOX_VERDICTS; verdict++)
        for (size_t i = 0; i < j->mark_count && m->box_count < MOST_MARKED_BOXES; i++)
            if (j->marks[i].verdict == verdict) m->boxes[m->box_count++] = j->marks[i];
    (void)snprintf(m->remark.text, sizeof m->remark.text, "%zu missed, %zu false, %zu found%s",
                   j->verdicts[BOX_MISSED], j->verdicts[BOX_FALSE], j->verdicts[BOX_FOUND],
                   m->box_count < j->mark_count ? "; not all are drawn" : "");
}
