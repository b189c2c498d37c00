#include "models/builtin.h"

#include <string.h>

static const builtin_model builtins[] = {
    {.name = "mlp",
     .stem = "",
     .activation = "elu",
     .hidden = "470,470",
     .method = KEEL_ADAMAX,
     .epochs = 40},
    {.name = "cnn",
     .stem = "conv: {filters: 32, padding: 1, bias: false}, batch_norm, relu, max_pool,"
             "conv: {filters: 64, padding: 1, bias: false}, batch_norm, relu, max_pool, flatten,",
     .activation = "relu",
     .hidden = "128",
     .method = KEEL_ADAM,
     .epochs = 10},
};

const builtin_model *builtin_find(const char *name) {
    for (size_t i = 0; i < COUNT(builtins); i++)
        if (strcmp(builtins[i].name, name) == 0) return &builtins[i];
    return NULL;
}

static bool read_builtin(setting_reader *r, const field *f, const setting *s, void *value) {
    const char *names[COUNT(builtins) + 1] = {0};
    for (size_t i = 0; i < COUNT(builtins); i++) names[i] = builtins[i].name;
    int index = 0;
    if (!field_choice.read(r, &(field){.name = f->name, .choices = names}, s, &index)) return false;
    *(const builtin_model **)value = &builtins[index];
    return true;
}

static json_t *builtin_to_json(const field *f, const void *value) {
    (void)f;
    const builtin_model *b = *(const builtin_model *const *)value;
    return b ? json_string(b->name) : json_null();
}

const field_type field_builtin = {sizeof(const builtin_model *), read_builtin, builtin_to_json};

bool builtin_describe(setting_reader *r, const builtin_model *b, integer_list hidden, model *m) {
    strbuf yaml = {0};
    strbuf_format(&yaml, "[%s", b->stem);
    for (size_t i = 0; i < hidden.count; i++)
        strbuf_format(&yaml, " dense: %lld, %s,", (long long)hidden.items[i], b->activation);
    strbuf_format(&yaml, " dense]");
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
