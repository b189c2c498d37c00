/* Reading what the user said: a file, then the command line. */
#include "train/recipe/recipe.h"

#include <string.h>

#include "base/files.h"
#include "base/paths.h"
#include "base/text.h"
#include "train/recipe/keys.h"

enum { MAX_RECIPE_BYTES = 1 << 20 };

static const recipe_key *find_key(setting_reader *reader, const setting *s) {
    const recipe_key *found = recipe_key_find(s->key);
    if (found) return found;
    suggestion nearest = {.word = s->key};
    for (const recipe_key *key = recipe_keys; key->field.name; key++)
        field_suggest(&nearest, &key->field);
    short_text name = show_text(s->key);
    if (nearest.best)
        setting_reject(reader, s, "unknown key '%s'; did you mean '%s'?", name.text, nearest.best);
    else
        setting_reject(reader, s, "unknown key '%s'; `keel recipe --model mlp` lists the keys",
                       name.text);
    return NULL;
}

/* `file` is where the setting was written, or NULL. A null value takes the key back. */
static void set_key(setting_reader *reader, recipe *r, const setting *s, const char *file) {
    const recipe_key *key = find_key(reader, s);
    if (!key || !field_read(reader, &key->field, s, r)) return;
    r->given[recipe_key_index(key)] = s->kind != SETTING_NULL;
    const char *path = recipe_key_path(key, r);
    if (path) recipe_key_set_path(key, r, path_as_meant(&r->memory, path, file));
}

static void forget(setting_reader *reader, recipe *r, const char *key) {
    set_key(reader, r, &(setting){.kind = SETTING_NULL, .key = key}, NULL);
}

static void read_document(setting_reader *reader, recipe *r, setting root, const char *path) {
    if (root.kind == SETTING_NULL) return;
    if (root.kind != SETTING_MAP) {
        setting_reject(reader, &root,
                       "a recipe is lines like `model: mlp`, and this is not; "
                       "if the file is data, give it with --data");
        return;
    }
    if (setting_find(&root, "train") &&
        (setting_find(&root, "names") || setting_find(&root, "nc"))) {
        setting_reject(reader, &root, "this is no recipe but YOLO's data; give it with --data");
        return;
    }
    for (size_t i = 0; i < root.count; i++) set_key(reader, r, &root.items[i], path);
}

/* An option's own value is plain text. That of --set is YAML if it looks like more than a word. */
static bool parse_override(setting_reader *reader, const recipe_override *o, setting *s) {
    *s = (setting){.kind = SETTING_TEXT, .source = o->option, .text = o->value};
    if (!text_is_utf8(o->value, strlen(o->value)))
        return setting_reject(reader, s, "'%s' is not UTF-8, so a recipe cannot record it",
                              show_text(o->value).text);
    bool looks_like_yaml = strchr("[{\"'", o->value[0]) || strcmp(o->value, "null") == 0;
    if (strcmp(o->option, "--set") == 0 && looks_like_yaml &&
        !setting_from_yaml(reader, o->value, o->option, false, s))
        return false;
    s->key = o->key;
    return true;
}

/* An option also displaces what cannot stand beside it. */
static void apply_override(setting_reader *reader, recipe *r, const recipe_override *o) {
    setting s;
    if (!parse_override(reader, o, &s)) return;
    int64_t epochs = r->schedule.epochs;
    set_key(reader, r, &s, NULL);
    if (strcmp(o->key, "model") == 0 && r->said.model) forget(reader, r, "layers");
    if (strcmp(o->key, "layers") == 0 && r->said.layers.count > 0) forget(reader, r, "model");
    if (r->schedule.epochs != epochs) forget(reader, r, "extensions");
}

/* `keel train table.csv` and `keel train photos/` are easy mistakes. */
static void suggest_data(const char *path, keel_error *error) {
    if (has_suffix(path, ".yaml") || has_suffix(path, ".yml")) return;
    if (path_kind_of(path) == PATH_MISSING) return;
    error_append(error, "\nit was taken for a recipe; if it is data, give it with --data");
}

static keel_status read_all(recipe *r, const char *text, const char *path,
                            const recipe_override *overrides, size_t count, keel_error *error) {
    setting_reader reader = {.memory = &r->memory};
    for (const recipe_key *key = recipe_keys; key->field.name; key++)
        field_read(&reader, &key->field, NULL, r);
    setting root = {.kind = SETTING_NULL};
    bool is_yaml = !text || setting_from_yaml(&reader, text, path, true, &root);
    if (is_yaml) read_document(&reader, r, root, path);
    for (size_t i = 0; i < count; i++) apply_override(&reader, r, &overrides[i]);
    keel_status status = setting_reader_finish(&reader, error);
    if (status == KEEL_EINPUT && !is_yaml) suggest_data(path, error);
    return status;
}

keel_status recipe_read(recipe *r, const char *path, const recipe_override *overrides, size_t count,
                        keel_error *error) {
    char *text = NULL;
    keel_status status =
        path ? text_read_file(&r->memory, path, MAX_RECIPE_BYTES, &text, error) : KEEL_OK;
    if (status == KEEL_EINPUT) suggest_data(path, error);
    TRY(status);
    return read_all(r, text, path, overrides, count, error);
}

keel_status recipe_read_text(recipe *r, const char *yaml, keel_error *error) {
    return read_all(r, yaml, "the run's recipe", NULL, 0, error);
}

bool recipe_gave(const recipe *r, const char *key) {
    const recipe_key *found = recipe_key_find(key);
    return found && r->given[recipe_key_index(found)];
}

bool recipe_names_model(const recipe *r) {
    return r->said.model || r->said.layers.count > 0;
}

void recipe_free(recipe *r) {
    arena_free(&r->memory);
    *r = (recipe){0};
}
