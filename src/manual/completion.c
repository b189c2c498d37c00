#include <string.h>

#include "manual/manual.h"
#include "models/builtin.h"

static void begin_item(strbuf *script, const char *context) {
    strbuf_format(script, "        ['%s']='",
                  context ? context : ""); /* else the arena has failed */
}

static void end_item(strbuf *script) {
    strbuf_format(script, "'\n");
}

static bool has_choices(const field *f) {
    return f->choices || f->type == &field_builtin;
}

static void append_choices(strbuf *script, const char *context, const field *f) {
    begin_item(script, context);
    for (const char *const *choice = f->choices; choice && *choice; choice++)
        strbuf_format(script, " %s", *choice);
    for (const builtin_model *b = builtin_models; f->type == &field_builtin && b->name; b++)
        strbuf_format(script, " %s", b->name);
    end_item(script);
}

static void append_keys(arena *a, verb v, strbuf *script) {
    const char *name = verb_specs[v].name;
    begin_item(script, arena_format(a, "%s --set", name));
    for (const recipe_key *key = recipe_keys; key->field.name; key++)
        if (key_can_be_set(key, v)) strbuf_format(script, " %s=", key->field.name);
    end_item(script);
    for (const recipe_key *key = recipe_keys; key->field.name; key++)
        if (key_can_be_set(key, v) && has_choices(&key->field))
            append_choices(script, arena_format(a, "%s --set %s", name, key->field.name),
                           &key->field);
}

static bool takes_path(const listed_option *o) {
    static const char *const arguments[] = {"PATH", "DIR", "FILE", "SOURCE", "SPLIT"};
    for (size_t i = 0; i < COUNT(arguments); i++)
        if (strncmp(o->argument, arguments[i], strlen(arguments[i])) == 0) return true;
    return false;
}

static void append_verb(arena *a, verb v, strbuf *script) {
    const char *name = verb_specs[v].name;
    option_listing listing = options_list(a, v);
    const listed_option *end = listing.items + listing.count;
    begin_item(script, name);
    for (const listed_option *o = listing.items; o < end; o++)
        strbuf_format(script, " --%s", o->name);
    end_item(script);
    for (const listed_option *o = listing.items; o < end; o++) {
        if (!o->field)
            append_keys(a, v, script);
        else if (*o->argument && !takes_path(o))
            append_choices(script, arena_format(a, "%s --%s", name, o->name), o->field);
    }
}

void completion_append(arena *a, strbuf *script) {
    begin_item(script, "help");
    for (verb v = VERB_TRAIN; v < (verb)VERB_COUNT; v++)
        strbuf_format(script, " %s", verb_specs[v].name);
    end_item(script);
    for (verb v = VERB_TRAIN; v < (verb)VERB_COUNT; v++) append_verb(a, v, script);
}
