#include "train/job/job.h"

#include <inttypes.h>
#include <stdalign.h>
#include <string.h>

#include "base/paths.h"
#include "graph/rewrite.h"
#include "train/job/engine.h"
#include "train/job/ranks.h"
#include "train/job/staffing.h"
#include "train/report/run_report.h"

enum {
    FEWEST_FOR_BATCH_NORM = 4,
    /* Fewer would cost much time, and save little memory. */
    FEWEST_THREADS_LEFT = 8,
    /* What a scan's threads took stays in the plan. */
    MOST_SCANNING_THREADS = 32,
};

keel_status job_read_recipe(job *j, keel_error *error) {
    const options *o = j->options;
    TRY(ranks_compare_commands(j, error));
    return recipe_read(&j->recipe, o->recipe_path, o->overrides.items, o->overrides.count, error);
}

static keel_status open_start(job *j, keel_error *error) {
    if (!j->recipe.weights || weights_are_open(&j->start)) return KEEL_OK;
    return weights_source_open(&j->start, j->recipe.weights, j->recipe.said.model, j->report,
                               error);
}

keel_status job_resolve(job *j, unsigned needs, keel_error *error) {
    TRY(open_start(j, error));
    image_preparation photo = usual_preparation;
    photo.size = (image_size){0};
    weights_preparation(&j->start, &photo);
    inheritance inherited = {weights_model(&j->start), &photo};
    return recipe_resolve(&j->recipe, inherited, needs, j->report, error);
}

static keel_status check_model_against_data(const job *j, keel_error *error) {
    const recipe *r = &j->recipe;
    data_task told = j->data->schema.task;
    if (r->data.task != DATA_TASK_AUTO && r->data.task != told)
        return fail(error, KEEL_EINPUT, "%s is data for %s, and --task says otherwise",
                    j->data->train.path, task_for(&j->data->schema)->name);
    if (!recipe_names_model(r)) return KEEL_OK;
    if (model_task(&r->model) == (task_marks_photos(told) ? told : DATA_TASK_AUTO)) return KEEL_OK;
    const char *fitting = told == DATA_TASK_DETECT    ? "resnet18-ssd or mobilenet-ssd"
                          : told == DATA_TASK_SEGMENT ? "resnet18-unet or unet"
                          : j->data->schema.photo     ? "resnet18"
                                                      : "mlp";
    return fail(error, KEEL_EINPUT,
                "%s is data for %s, and the %s model is not for that; try --model %s",
                j->data->train.path, task_for(&j->data->schema)->name, r->model.name, fitting);
}

static keel_status check_recipe_against_data(const job *j, keel_error *error) {
    const recipe *r = &j->recipe;
    const dataset *data = j->data;
    const task *t = task_for(&data->schema);
    if (r->balance && data->schema.class_count == 0)
        return fail(error, KEEL_EINPUT, "--balance weighs classes, and a regression has none");
    if (r->balance && t->training.weights == WEIGHTS_NEVER)
        return fail(error, KEEL_EINPUT, "--balance cannot weigh the classes in %s", t->name);
    if ((r->patience > 0 || r->stop.metric > 0) && data->val.count == 0)
        return fail(error, KEEL_EINPUT,
                    "%s watches the validation scores, and there are none; give --val",
                    r->patience > 0 ? "--patience" : "stop_metric");
    if (r->stop.metric > 1 && t->scoring.higher_is_better)
        return fail(error, KEEL_EINPUT, "stop_metric is %g, and %s is a share from 0 to 1",
                    r->stop.metric, t->scoring.metric_name);
    if (r->label_smoothing > 0 && data->schema.class_count == 0)
        report_warning(j->report, "label_smoothing has no effect in a regression");
    if (r->photo_key && !data->schema.photo)
        report_warning(j->report, "%s has no effect, since %s does not hold photos", r->photo_key,
                       data->train.path);
    else if (r->idle_keys[data->schema.task])
        report_warning(j->report, "%s has no effect in %s", r->idle_keys[data->schema.task],
                       t->name);
    return KEEL_OK;
}

static network_place network_place_of(const job *j) {
    return (network_place){j->options, j->report, j->cluster, j->watch};
}

keel_status job_load_data(job *j, const data_schema *schema, keel_error *error) {
    data_options source = j->recipe.data;
    source.photo = &j->recipe.photo;
    if (source.task == DATA_TASK_AUTO && recipe_names_model(&j->recipe))
        source.task = model_task(&j->recipe.model);
    source.threads = min_int(decoding_threads(network_place_of(j)), MOST_SCANNING_THREADS);
    if (schema) {
        TRY(dataset_load(&source, schema, j->report, &j->data, error));
    } else {
        TRY(open_start(j, error));
        TRY(warm_start_load_data(&j->start, &source, j->report, &j->data, error));
    }
    TRY(check_model_against_data(j, error));
    return check_recipe_against_data(j, error);
}

bool job_leads(const job *j) {
    return cluster_place_of(j->cluster).rank == 0;
}

int64_t job_steps_per_epoch(const job *j) {
    return ceil_div((int64_t)j->data->train.count, j->recipe.batch);
}

int64_t job_parameters(const job *j) {
    int64_t parameters = 0;
    for (size_t i = 0; i < j->layers.count; i++) parameters += j->layers.items[i].parameters;
    return parameters;
}

/* A frozen batch norm uses its running statistics, whatever the group. */
static bool takes_batch_statistics(const job *j) {
    rate_factors factors = {j->recipe.rate_factors, j->recipe.rate_factor_count};
    for (size_t i = 0; i < store_count(j->net.store); i++) {
        const state_spec *spec = store_at(j->net.store, i);
        if (spec->role == STATE_STATISTIC && rate_factor_of(factors, spec->name) != 0) return true;
    }
    return false;
}

static void warn_of_small_groups(const job *j) {
    if (!takes_batch_statistics(j)) return;
    const recipe *r = &j->recipe;
    int64_t samples = (int64_t)j->data->train.count, rest = samples % r->batch;
    int64_t usual = smallest_group(min_i64(samples, r->batch), r->group);
    int64_t last = rest > 0 ? smallest_group(rest, r->group) : usual;
    bool always = usual < FEWEST_FOR_BATCH_NORM;
    if (!always && last >= FEWEST_FOR_BATCH_NORM) return;
    report_warning(j->report,
                   "batch norm over fewer than %d samples is unreliable, and %s has a group of "
                   "%" PRId64 "; %s",
                   FEWEST_FOR_BATCH_NORM, always ? "every batch" : "each epoch's last batch",
                   always ? usual : last,
                   always ? "raise --batch and --group" : "another --batch avoids that");
}

/* How much longer a path is in the run's recipe, which has it from the root. */
static int64_t path_growth(arena *a, const char *path) {
    const char *whole = path && path_kind_of(path) != PATH_MISSING ? path_absolute(a, path) : NULL;
    if (!whole) return 0;
    int64_t growth = (int64_t)strlen(whole) - (int64_t)strlen(path);
    return round_up(max_i64(growth, 0), alignof(max_align_t));
}

/* How many paths a scan holds at most. To pair files by name it keeps those of a whole folder, used
 * or not, and only the memory that it took tells how many. */
static uint64_t paths_scanned(const dataset *data) {
    enum { PATHS_OF_MARKED_PHOTO = 4, LEAST_BYTES_OF_UNUSED_FILE = 48 };
    uint64_t photos = data->train.count + data->val.count;
    if (!task_marks_photos(data->schema.task)) return photos;
    uint64_t unused = (data->peak_bytes - data->bytes) / LEAST_BYTES_OF_UNUSED_FILE;
    return photos * PATHS_OF_MARKED_PHOTO + unused;
}

/* What loading the data again may take beyond learning it, so that a budget that starts a run also
 * resumes it. Columns are then matched by name, and photos may be named by longer paths. */
static uint64_t reloading_bytes(job *j) {
    enum { ROUNDING_BYTES = 64 << 10, COLUMN_BYTES = 64 };
    const data_schema *schema = &j->data->schema;
    uint64_t bytes = ROUNDING_BYTES + schema->column_count * COLUMN_BYTES;
    if (!schema->photo) return bytes;
    const data_options *source = &j->recipe.data;
    const char *starts[] = {source->data, source->val, source->root};
    int64_t growth = 0;
    for (size_t i = 0; i < COUNT(starts); i++)
        growth = max_i64(growth, path_growth(&j->memory, starts[i]));
    return bytes + paths_scanned(j->data) * (uint64_t)growth;
}

static keel_status plan_network(job *j, int threads, keel_error *error) {
    const recipe *r = &j->recipe;
    options limited = *j->options;
    limited.threads = threads;
    network_place place = network_place_of(j);
    place.options = &limited;
    TRY(network_create(&j->net, &r->model, &j->data->schema, r, place, error));
    TRY(network_plan_training(&j->net, j->data, r, error));
    TRY(network_plan_scoring(&j->net, j->data, error));
    uint64_t header_bytes = (uint64_t)j->start.tensors.data_start;
    for (size_t i = 0; i < j->description.count; i++)
        header_bytes += strlen(j->description.notes[i].value);
    j->plan = plan_memory(&j->net, j->data, header_bytes);
    if (!j->is_resumed) memory_plan_add_reloading(&j->plan, reloading_bytes(j));
    if (j->memory.failed) return fail_memory(error);
    memory_plan_add_start(&j->plan, paddle_weights_bytes(&j->start.paddle));
    memory_plan_add_report(&j->plan, run_report_bytes(j->data));
    if (j->options->profile) memory_plan_add_profile(&j->plan);
    return memory_plan_fit(&j->plan, j->options->memory, error);
}

/* Each thread has working memory, so a job that fits on a laptop might not on a server. Ranks open
 * their devices together, so one of them cannot try again alone. */
static keel_status plan_with_threads_that_fit(job *j, keel_error *error) {
    TRY(plan_network(j, (int)j->options->threads, error));
    const memory_plan *plan = &j->plan;
    short_text for_all = memory_plan_least_option(plan);
    int all = j->net.feed.threads, threads = all;
    while (!j->cluster && threads > FEWEST_THREADS_LEFT && !memory_plan_fits_host(plan)) {
        threads = max_int(threads / 2, FEWEST_THREADS_LEFT);
        network_destroy(&j->net);
        TRY(plan_network(j, threads, error));
    }
    if (threads < all && memory_plan_fits_host(plan))
        report_notice(j->report, "using %d of %d threads to fit in memory; all would need %s",
                      threads, all, for_all.text);
    return KEEL_OK;
}

keel_status job_plan(job *j, keel_error *error) {
    const model *m = &j->recipe.model;
    const data_schema *schema = &j->data->schema;
    TRY(ranks_compare_recipes(j, error));
    TRY(ranks_compare_data(j, error));
    TRY(describe_weights(&j->memory, m, schema, j->recipe.nms, &j->description, error));
    TRY(plan_with_threads_that_fit(j, error));
    TRY(graph_summarize(&j->memory, j->net.graph, &j->layers, error));
    if (j->start.paddle.path) TRY(paddle_weights_match(&j->start.paddle, &j->net, m, error));
    if (j->start.tensors.path)
        TRY(warm_start_match(&j->memory, &j->start, j->net.store, m, schema, j->report,
                             &j->start_tensors, error));
    warn_of_small_groups(j);
    warn_of_idleness(j);
    return KEEL_OK;
}

keel_status job_review_data(const job *j, json_t *result, strbuf *text, keel_error *error) {
    const network *n = &j->net;
    if (!n->task->review_data) return KEEL_OK;
    return n->task->review_data(&n->setup, j->data, j->report, result, text, error);
}

keel_status job_check_budget(const job *j, keel_error *error) {
    keel_status status = memory_plan_check(&j->plan, error);
    if (status != KEEL_OK) memory_plan_advise(&j->plan, j->recipe.precision, error);
    return status;
}

keel_status job_reserve(job *j, keel_error *error) {
    TRY(engine_check(j->net.store, j->report, error));
    TRY(network_reserve(&j->net, error));
    TRY(state_file_load_some(j->net.store, &j->start.tensors, j->start_tensors.items,
                             j->start_tensors.count, error));
    TRY(paddle_weights_load(&j->start.paddle, j->net.store, error));
    weights_file_close(&j->start);
    return KEEL_OK;
}

keel_status job_start_over(job *j, keel_error *error) {
    network_destroy(&j->net);
    j->layers = (layer_summaries){0};
    j->start_tensors = (spec_list){0};
    return open_start(j, error);
}

void job_free(job *j) {
    network_destroy(&j->net);
    weights_file_close(&j->start);
    dataset_destroy(j->data);
    recipe_free(&j->recipe);
    arena_free(&j->memory);
}
