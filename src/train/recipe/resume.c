/* Going on with a run: what a new command may change in its recipe, and what it may not. */
#include <string.h>

#include "base/paths.h"
#include "base/text.h"
#include "train/recipe/keys.h"

static short_text show_value(const recipe_key *key, const recipe *r) {
    json_t *value = field_to_json(&key->field, r);
    strbuf yaml = {0};
    yaml_append(&yaml, value);
    short_text shown = show_text(json_is_null(value) ? "not set" : strbuf_text(&yaml));
    strbuf_free(&yaml);
    json_decref(value);
    return shown;
}

bool patience_outlasts(int64_t patience, int64_t other) {
    return patience == 0 || (other > 0 && patience >= other);
}

/* A command may be older than the run's latest extensions. */
static bool extends(extension_list all, extension_list first) {
    if (first.count > all.count) return false;
    return first.count == 0 || memcmp(all.items, first.items, first.count * sizeof(extension)) == 0;
}

static keel_status check_key(const recipe_key *key, const recipe *run, const recipe *asked,
                             keel_error *error) {
    const char *name = key->field.name;
    if (!asked->given[recipe_key_index(key)]) return KEEL_OK;
    if (strcmp(name, "extensions") == 0 &&
        extends(run->schedule.extensions, asked->schedule.extensions))
        return KEEL_OK;
    if (strcmp(name, "epochs") == 0 && asked->schedule.epochs > run->schedule.epochs)
        return KEEL_OK;
    if (strcmp(name, "patience") == 0 && patience_outlasts(asked->patience, run->patience))
        return KEEL_OK;
    if (strcmp(name, "root") == 0) return KEEL_OK;
    if (recipe_key_path(key, run) && recipe_key_path(key, asked)) return KEEL_OK;
    bool equal = false;
    TRY(recipe_key_equal(key, run, asked, &equal, error));
    if (equal) return KEEL_OK;
    return fail(error, KEEL_EINPUT,
                "cannot resume with another %s: the run's is %s, and this command's is %s\n"
                "leave it out to go on, or start a new run from this one with --weights",
                name, show_value(key, run).text, show_value(key, asked).text);
}

static keel_status take_path(const recipe_key *key, recipe *run, const recipe *asked, bool *changed,
                             keel_error *error) {
    const char *old = recipe_key_path(key, run), *path = recipe_key_path(key, asked);
    if (!path) return KEEL_OK;
    const char *before = old ? path_absolute(&run->memory, old) : "";
    const char *now = path_absolute(&run->memory, path), *copy = arena_text(&run->memory, path);
    if (!before || !now || !copy) return fail_memory(error);
    *changed |= strcmp(before, now) != 0;
    recipe_key_set_path(key, run, copy);
    return KEEL_OK;
}

/* Records the old length for the steps that were taken under it. Records beyond `step` stem from a
 * run that went further than this one has, and give way. */
static keel_status extend(recipe *run, int64_t epochs, int64_t step, keel_error *error) {
    schedule *s = &run->schedule;
    extension *items = ARENA_NEW(&run->memory, extension, s->extensions.count + 1);
    if (!items) return fail_memory(error);
    size_t count = 0;
    for (int64_t covered = 0; covered < step; covered = items[count++].step) {
        bool is_recorded = count < s->extensions.count;
        items[count] = is_recorded ? s->extensions.items[count] : (extension){step, s->epochs};
        items[count].step = min_i64(items[count].step, step);
    }
    s->extensions = (extension_list){items, count};
    s->epochs = epochs;
    return KEEL_OK;
}

keel_status recipe_resume(recipe *run, const recipe *asked, int64_t step, bool *changed,
                          keel_error *error) {
    *changed = false;
    for (const recipe_key *key = recipe_keys; key->field.name; key++)
        TRY(check_key(key, run, asked, error));
    for (const recipe_key *key = recipe_keys; key->field.name; key++)
        TRY(take_path(key, run, asked, changed, error));
    if (recipe_gave(asked, "patience") && asked->patience != run->patience) {
        run->patience = asked->patience;
        *changed = true;
    }
    if (!recipe_gave(asked, "epochs") || asked->schedule.epochs == run->schedule.epochs)
        return KEEL_OK;
    *changed = true;
    return extend(run, asked->schedule.epochs, step, error);
}
