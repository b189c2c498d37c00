#include "models/builtin.h"

#include <string.h>

static const training_defaults for_layers = {.method = KEEL_ADAM};
static const training_defaults for_mlp = {.epochs = 40, .method = KEEL_ADAMAX};
static const training_defaults for_cnn = {.epochs = 10, .method = KEEL_ADAM};

static const training_defaults photos_from_scratch = {
    .epochs = 90,
    .batch = 32,
    .group = 16,
    .method = KEEL_ADAMW,
    .rate = 1e-3,
    .weight_decay = 0.05,
    .warmup = 1,
    .label_smoothing = 0.1,
    .augments = true,
};

/* The features of timm's a1 weights are small, so a new head needs a high rate. */
static const training_defaults photos_fine_tuning = {
    .epochs = 3,
    .batch = 32,
    .group = 16,
    .method = KEEL_ADAMW,
    .rate = 3e-4,
    .weight_decay = 0.01,
    .head_factor = 30,
    .warmup = 0.2,
    .augments = true,
};

/* Milder than SSD's own, whose sizes vary tenfold and take a hundred epochs to learn. Backdrops
 * shrink things about as much as crops enlarge them. */
static const image_augmentation for_marks = {
    .expand = 1.6,
    .area = {0.45, 1},
    .aspect = {0.75, 1.33},
    .overlap = {0.1, 0.9},
    .brightness = 0.2,
    .contrast = 0.2,
    .saturation = 0.2,
    .hue = 0.02,
    .chance = {.expand = 0.3,
               .crop = 0.7,
               .flip = 0.5,
               .brightness = 0.5,
               .contrast = 0.5,
               .saturation = 0.5,
               .hue = 0.5},
};

/* A few hundred marked photos give few updates, so batches are small. */
#define FOR_MARKS                                                                                  \
    .batch = 8, .group = 16, .method = KEEL_ADAMW, .augments = true, .augmentation = &for_marks

static const training_defaults boxes_from_scratch = {FOR_MARKS, .epochs = 70, .rate = 2e-3,
                                                     .weight_decay = 0.05, .warmup = 3};
static const training_defaults masks_from_scratch = {FOR_MARKS, .epochs = 40, .rate = 3e-3,
                                                     .weight_decay = 0.05, .warmup = 1};

/* Adam's steps do not grow with the weights, and timm's a1 filters are five to ten times the size
 * of new ones. So their body takes a rate that would wipe out another. */
static const training_defaults boxes_from_a1 = {
    FOR_MARKS, .epochs = 15, .rate = 1e-3, .weight_decay = 0.01, .head_factor = 2, .warmup = 1};
static const training_defaults masks_from_a1 = {
    FOR_MARKS, .epochs = 10, .rate = 2e-3, .weight_decay = 0.01, .head_factor = 3, .warmup = 0.5};

static const training_defaults marks_fine_tuning = {
    FOR_MARKS, .epochs = 20, .rate = 4e-4, .weight_decay = 0.01, .head_factor = 5, .warmup = 1};

#define CLASSIFIES_PHOTOS                                                                          \
    .activation = "relu", .photo_size = 224, .from_scratch = &photos_from_scratch,                 \
    .fine_tuning = &photos_fine_tuning

/* The layers of both bodies get the names that torchvision and timm give them. */
/* clang-format off */
#define RESNET_BODY(kind, first, second, third, fourth)                                            \
    "conv: {filters: 64, size: 7, stride: 2, padding: 3, bias: false}, batch_norm, relu,"          \
    "max_pool: {size: 3, stride: 2, padding: 1},"                                                  \
    #kind ": {filters: 64, blocks: " #first "},"                                                   \
    #kind ": {filters: 128, stride: 2, blocks: " #second "},"                                      \
    #kind ": {filters: 256, stride: 2, blocks: " #third "},"                                       \
    #kind ": {filters: 512, stride: 2, blocks: " #fourth "},"

#define MOBILENET_BODY                                                                             \
    "conv: {filters: 32, stride: 2, padding: 1, bias: false, name: conv_stem}, batch_norm, relu,"  \
    "separable: {filters: 64, name: blocks.0},"                                                    \
    "separable: {filters: 128, stride: 2, blocks: 2, name: blocks.1},"                             \
    "separable: {filters: 256, stride: 2, blocks: 2, name: blocks.2},"                             \
    "separable: {filters: 512, stride: 2, blocks: 6, name: blocks.3},"                             \
    "separable: {filters: 1024, stride: 2, blocks: 2, name: blocks.4},"

#define RESNET(depth, ...)                                                                         \
    {CLASSIFIES_PHOTOS, .name = "resnet" #depth, .pretrained = "timm/resnet" #depth ".a1_in1k",    \
     .body = RESNET_BODY(__VA_ARGS__) "global_pool,", .head = "dense: {name: fc}"}
/* clang-format on */

#define ON_RESNET18                                                                                \
    .body = RESNET_BODY(residual, 2, 2, 2, 2), .classifier = "resnet18",                           \
    .pretrained = "timm/resnet18.a1_in1k"

const builtin_model builtin_models[] = {
    {.name = "mlp",
     .body = "",
     .activation = "elu",
     .hidden = "470,470",
     .head = "dense",
     .photo_size = 32,
     .from_scratch = &for_mlp,
     .fine_tuning = &for_mlp},
    {.name = "cnn",
     .body = "conv: {filters: 32, padding: 1, bias: false}, batch_norm, relu, max_pool,"
             "conv: {filters: 64, padding: 1, bias: false}, batch_norm, relu, max_pool, flatten,",
     .activation = "relu",
     .hidden = "128",
     .head = "dense",
     .photo_size = 64,
     .from_scratch = &for_cnn,
     .fine_tuning = &for_cnn},
    RESNET(18, residual, 2, 2, 2, 2),
    RESNET(34, residual, 3, 4, 6, 3),
    RESNET(50, bottleneck, 3, 4, 6, 3),
    RESNET(101, bottleneck, 3, 4, 23, 3),
    RESNET(152, bottleneck, 3, 8, 36, 3),
    {CLASSIFIES_PHOTOS, .name = "mobilenet", .body = MOBILENET_BODY "global_pool,",
     .head = "dense: {name: classifier}"},
    /* PaddlePaddle's, whose priors at 300 pixels start at 60, 105, 150, 195, 240 and 285. */
    {.name = "mobilenet-ssd",
     .body = MOBILENET_BODY,
     .head = "ssd: {name: head, extras: [256, 128, 128, 64], size: 1, priors: ["
             "{min: 0.2, ratios: 2}, {min: 0.35, max: 0.5, ratios: [2, 3]},"
             "{min: 0.5, max: 0.65, ratios: [2, 3]}, {min: 0.65, max: 0.8, ratios: [2, 3]},"
             "{min: 0.8, max: 0.95, ratios: [2, 3]}, {min: 0.95, max: 1, ratios: [2, 3]}]}",
     .classifier = "mobilenet",
     .photo_size = 300,
     .from_scratch = &boxes_from_scratch,
     .fine_tuning = &marks_fine_tuning},
    {ON_RESNET18, .name = "resnet18-ssd",
     .head = "ssd: {name: head, extras: 128, pyramid: 128, priors: ["
             "{min: 0.075, max: 0.15, ratios: 2}, {min: 0.15, max: 0.3, ratios: [2, 3]},"
             "{min: 0.3, max: 0.6, ratios: [2, 3]}, {min: 0.6, max: 1.2, ratios: 2}]}",
     .photo_size = 300, .from_scratch = &boxes_from_scratch, .fine_tuning = &boxes_from_a1},
    {.name = "unet",
     .body = "plain: {filters: 16, blocks: 2}, max_pool, plain: {filters: 32, blocks: 2}, max_pool,"
             "plain: {filters: 64, blocks: 2}, max_pool, plain: {filters: 128, blocks: 2},"
             "max_pool, plain: {filters: 256, blocks: 2},",
     .head = "decoder: {name: head, filters: [128, 64, 32, 16], blocks: 2, upsample: transposed}",
     .photo_size = 256,
     .from_scratch = &masks_from_scratch,
     .fine_tuning = &marks_fine_tuning},
    {ON_RESNET18, .name = "resnet18-unet",
     .head = "decoder: {name: head, filters: [128, 64, 64], project: true}", .photo_size = 320,
     .from_scratch = &masks_from_scratch, .fine_tuning = &masks_from_a1},
    {0},
};

const builtin_model *builtin_find(const char *name) {
    for (const builtin_model *b = builtin_models; b->name; b++)
        if (strcmp(b->name, name) == 0) return b;
    return NULL;
}

const builtin_model *builtin_pretrained_for(data_task task) {
    return builtin_find(task == DATA_TASK_DETECT    ? "resnet18-ssd"
                        : task == DATA_TASK_SEGMENT ? "resnet18-unet"
                                                    : "resnet18");
}

const training_defaults *training_for_layers(data_task task, bool has_weights) {
    if (!task_marks_photos(task)) return &for_layers;
    if (has_weights) return &marks_fine_tuning;
    return task == DATA_TASK_DETECT ? &boxes_from_scratch : &masks_from_scratch;
}

static bool read_builtin(setting_reader *r, const field *f, const setting *s, void *value) {
    const char *names[COUNT(builtin_models)];
    for (size_t i = 0; i < COUNT(builtin_models); i++) names[i] = builtin_models[i].name;
    int index = 0;
    if (!field_choice.read(r, &(field){.name = f->name, .choices = names}, s, &index)) return false;
    *(const builtin_model **)value = &builtin_models[index];
    return true;
}

static json_t *builtin_to_json(const field *f, const void *value) {
    (void)f;
    const builtin_model *b = *(const builtin_model *const *)value;
    return b ? json_string(b->name) : json_null();
}

const field_type field_builtin = {sizeof(const builtin_model *), read_builtin, builtin_to_json};

bool builtin_describe(setting_reader *r, const builtin_model *b, integer_list hidden, model *m) {
    if (hidden.count > 0 && !b->activation)
        return setting_reject(r, NULL, "hidden is for dense layers, and %s has none", b->name);
    strbuf yaml = {0};
    strbuf_format(&yaml, "[%s", b->body);
    for (size_t i = 0; i < hidden.count; i++)
        strbuf_format(&yaml, " dense: %lld, %s,", (long long)hidden.items[i], b->activation);
    strbuf_format(&yaml, " %s]", b->head);
    r->memory->failed |= yaml.failed;

    *m = (model){.name = b->name};
    setting list;
    bool is_made = !yaml.failed &&
                   setting_from_yaml(r, strbuf_text(&yaml), b->name, false, &list) &&
                   field_layers.read(r, &(field){.name = "layers"}, &list, &m->layers);
    strbuf_free(&yaml);
    return is_made;
}

bool model_hidden_widths(arena *a, const model *m, integer_list *hidden) {
    *hidden = (integer_list){.items = ARENA_NEW(a, int64_t, m->layers.count)};
    if (!hidden->items) return false;
    for (size_t i = 0; i + 1 < m->layers.count; i++)
        if (layer_is_dense(&m->layers.items[i]))
            hidden->items[hidden->count++] = m->layers.items[i].units;
    return true;
}
