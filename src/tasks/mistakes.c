#include "tasks/mistakes.h"

static int longer_side(image_size size) {
    return (int)max_i64(size.width, size.height);
}

/* A picture is shown with no more detail than the network saw. */
image_size largest_mistake(const data_schema *schema) {
    int side = (int)min_i64(task_for(schema)->findings.picture_side,
                            longer_side(schema_picture_size(schema)));
    return (image_size){side, side};
}

static size_t marked_pixels(const data_schema *schema) {
    return task_for(schema)->findings.marks_pixels ? image_area(largest_mistake(schema)) : 0;
}

size_t mistakes_bytes(const data_schema *schema) {
    size_t each = sizeof(mistake) + 2 * marked_pixels(schema) * sizeof(uint16_t);
    return sizeof(mistakes) + task_for(schema)->findings.mistakes_shown * each;
}

mistakes *mistakes_create(arena *a, const data_schema *schema) {
    size_t count = task_for(schema)->findings.mistakes_shown, pixels = marked_pixels(schema);
    mistakes all = {schema, {.limit = count}, ARENA_NEW(a, mistake, count)};
    for (size_t i = 0; all.kept && pixels > 0 && i < count; i++) {
        all.kept[i].true_classes = ARENA_NEW(a, uint16_t, pixels);
        all.kept[i].answered_classes = ARENA_NEW(a, uint16_t, pixels);
    }
    return a->failed ? NULL : arena_copy(a, &all, sizeof all);
}

/* A photo that was stretched for the network gets its own shape back. */
static image_size shown_size(const data_schema *schema, const sample_truth *truth) {
    image_size shape = task_marks_photos(schema->task) ? truth->size : schema_picture_size(schema);
    int64_t side = largest_mistake(schema).width, longer = longer_side(shape);
    if (longer == 0) return shape;
    return (image_size){(int)ceil_div(side * shape.width, longer),
                        (int)ceil_div(side * shape.height, longer)};
}

void mistakes_offer(mistakes *all, const void *scorer, uint32_t sample, const sample_truth *truth) {
    const task_findings *f = &task_for(all->schema)->findings;
    worst_list *ranking = &all->ranking;
    double badness = f->badness(scorer);
    if (!worst_list_wants(ranking, badness)) return;
    size_t count = ranking->count;
    size_t place = count < ranking->limit ? count : ranking->rows[count - 1].item;
    worst_list_offer(ranking, place, badness);
    mistake *m = &all->kept[place];
    m->sample = sample;
    m->size = shown_size(all->schema, truth);
    f->explain(scorer, truth, m);
}
