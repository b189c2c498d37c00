#include "train/options/options.h"

#include <string.h>

#include "base/text.h"
#include "train/options/table.h"
#include "train/recipe/keys.h"

typedef struct command_line {
    setting_reader reader;
    const char *const *next, *const *end;
    options *o;
    word_list operands;
} command_line;

/* An option as it was typed. */
typedef struct typed_option {
    const char *spelling; /* with its dashes */
    const char *name;
    const char *value; /* after "=", or NULL */
} typed_option;

static const char *verb_name(const command_line *c) {
    return verb_specs[c->o->verb].name;
}

static const option_spec *find_option(verb v, const char *name) {
    for (const option_spec *spec = option_specs; spec->field.name; spec++)
        if (option_serves(spec, v) && strcmp(spec->field.name, name) == 0) return spec;
    return NULL;
}

static const recipe_key *find_key_option(verb v, const char *name) {
    for (const recipe_key *key = recipe_keys; key->field.name; key++)
        if (key_serves(key, v) && strcmp(recipe_key_option(key).text, name) == 0) return key;
    return NULL;
}

static bool next_is_value(const command_line *c) {
    return c->next < c->end && strncmp(*c->next, "--", 2) != 0;
}

/* `argument` is what the option takes, or "" for a switch. */
static bool take_value(command_line *c, typed_option *t, const char *argument) {
    if (!t->value && argument[0] == '\0') t->value = "true";
    if (!t->value && next_is_value(c)) t->value = *c->next++;
    return t->value || setting_reject(&c->reader, NULL, "%s needs a value: %s %s", t->spelling,
                                      t->spelling, argument);
}

static void add_override(command_line *c, recipe_override added, bool accumulates) {
    arena *a = c->reader.memory;
    for (size_t i = 0; accumulates && i < c->o->overrides.count; i++) {
        recipe_override *earlier = &c->o->overrides.items[i];
        if (strcmp(earlier->option, added.option) != 0) continue;
        const char *joined = arena_format(a, "%s,%s", earlier->value, added.value);
        if (joined) earlier->value = joined;
        return;
    }
    (void)LIST_PUSH(a, &c->o->overrides, added); /* a failure shows in the arena */
}

static void take_set(command_line *c, typed_option *t) {
    if (!take_value(c, t, "KEY=VALUE")) return;
    char *value = arena_text(c->reader.memory, t->value);
    if (!value) return;
    const char *key = strsep(&value, "=");
    if (value)
        add_override(c, (recipe_override){t->spelling, key, value}, false);
    else
        setting_reject(&c->reader, NULL, "--set takes KEY=VALUE, not '%s'", show_text(key).text);
}

/* Starts a suggestion with the two options that need no verb. */
static suggestion nearest_question(const char *name) {
    suggestion nearest = {.word = name};
    suggestion_offer(&nearest, "help", "help");
    suggestion_offer(&nearest, "version", "version");
    return nearest;
}

/* The option, or the --set, that a mistyped option most likely stands for; else NULL. */
static const char *nearest_option(command_line *c, const char *name) {
    verb v = c->o->verb;
    suggestion nearest = nearest_question(name);
    for (const option_spec *spec = option_specs; spec->field.name; spec++)
        if (option_serves(spec, v)) field_suggest(&nearest, &spec->field);
    if (verb_specs[v].takes_recipe || v == VERB_PREDICT) suggestion_offer(&nearest, "set", "set");
    for (const recipe_key *key = recipe_keys; key->field.name; key++)
        if (key_can_be_set(key, v)) field_suggest(&nearest, &key->field);
    if (!nearest.best) return NULL;
    const recipe_key *key = recipe_key_find(nearest.best);
    if (key && !key->argument)
        return arena_format(c->reader.memory, "--set %s=VALUE", nearest.best);
    return arena_format(c->reader.memory, "--%s", key ? recipe_key_option(key).text : nearest.best);
}

static void reject_option(command_line *c, const typed_option *t) {
    if (!t->value && next_is_value(c)) c->next++; /* so that its value is not a second problem */
    short_text spelling = show_text(t->spelling);
    if (c->o->verb == VERB_PREDICT && strcmp(t->spelling, "--data") == 0) {
        setting_reject(&c->reader, NULL, "inputs need no --data: keel predict %s",
                       verb_specs[VERB_PREDICT].operands);
        return;
    }
    for (verb v = VERB_TRAIN; v < (verb)VERB_COUNT; v++) {
        if (!find_option(v, t->name) && !find_key_option(v, t->name)) continue;
        if (strncmp(t->spelling, "--", 2) != 0) break;
        setting_reject(&c->reader, NULL, "%s is an option of `keel %s`, not of `keel %s`",
                       spelling.text, verb_specs[v].name, verb_name(c));
        return;
    }
    const char *nearest = nearest_option(c, t->name);
    if (nearest)
        setting_reject(&c->reader, NULL, "unknown option %s; did you mean %s?", spelling.text,
                       nearest);
    else
        setting_reject(&c->reader, NULL, "unknown option %s; `keel %s --help` lists the options",
                       spelling.text, verb_name(c));
}

static void take_option(command_line *c, const char *argument) {
    char *value = arena_text(c->reader.memory, argument);
    if (!value) return;
    const char *spelling = strsep(&value, "=");
    size_t dashes = strspn(spelling, "-");
    typed_option t = {spelling, spelling + dashes, value};
    const char *name = dashes == 2 ? t.name : "";
    verb v = c->o->verb;
    const option_spec *spec = find_option(v, name);
    const recipe_key *key = find_key_option(v, name);
    if (spec) {
        if (!take_value(c, &t, spec->argument)) return;
        setting s = {.kind = SETTING_TEXT, .source = t.spelling, .text = t.value};
        field_read(&c->reader, &spec->field, &s, c->o);
    } else if (key) {
        if (!take_value(c, &t, key->argument)) return;
        add_override(c, (recipe_override){t.spelling, key->field.name, t.value}, key->accumulates);
    } else if ((verb_specs[v].takes_recipe || v == VERB_PREDICT) && strcmp(name, "set") == 0) {
        take_set(c, &t);
    } else {
        reject_option(c, &t);
    }
}

static void reject_usage(command_line *c, const char *lack) {
    setting_reject(&c->reader, NULL, "%s is missing: keel %s %s", lack, verb_name(c),
                   verb_specs[c->o->verb].operands);
}

static void place_operands(command_line *c) {
    options *o = c->o;
    size_t wanted = o->verb == VERB_DEVICES ? 0 : 1;
    const char *first = c->operands.count > 0 ? c->operands.items[0] : NULL;
    bool takes_recipe = verb_specs[o->verb].takes_recipe;
    *(takes_recipe ? &o->recipe_path : &o->run) = first;
    if (!takes_recipe && wanted > 0 && !first) reject_usage(c, "RUN");
    for (size_t i = wanted; i < c->operands.count; i++) {
        if (o->verb == VERB_PREDICT)
            (void)LIST_PUSH(c->reader.memory, &o->inputs, c->operands.items[i]);
        else
            setting_reject(&c->reader, NULL, "'%s' is one argument too many: keel %s %s",
                           show_text(c->operands.items[i]).text, verb_name(c),
                           verb_specs[o->verb].operands);
    }
    if (o->verb == VERB_PREDICT && o->inputs.count == 0) reject_usage(c, "INPUT");
    if (o->verb == VERB_EVAL && !o->data) reject_usage(c, "--data");
    if (o->verb == VERB_EXPORT && o->format == FORMAT_UNSET) reject_usage(c, "--format");
    if (o->verb == VERB_EXPORT && !o->out) reject_usage(c, "--out");
    if (o->resume && !o->out)
        setting_reject(&c->reader, NULL, "--resume needs the run's folder: add --out DIR");
}

static void take_arguments(command_line *c) {
    bool only_operands = false;
    while (c->next < c->end) {
        const char *argument = *c->next++;
        if (only_operands || argument[0] != '-' || argument[1] == '\0')
            (void)LIST_PUSH(c->reader.memory, &c->operands, argument);
        else if (strcmp(argument, "--") == 0)
            only_operands = true;
        else
            take_option(c, argument);
    }
    if (c->reader.problems.count == 0) place_operands(c);
}

static bool reject_early_option(command_line *c, const char *word) {
    const char *nearest = nearest_question(word + strspn(word, "-")).best;
    if (nearest)
        return setting_reject(&c->reader, NULL, "unknown option %s; did you mean --%s?",
                              show_text(word).text, nearest);
    return setting_reject(&c->reader, NULL,
                          "a verb must come before %s; `keel --help` lists the verbs",
                          show_text(word).text);
}

static bool take_verb(command_line *c) {
    const char *word = *c->next++;
    const char *names[VERB_COUNT] = {0};
    for (verb v = VERB_TRAIN; v < (verb)VERB_COUNT; v++) {
        names[v - VERB_TRAIN] = verb_specs[v].name;
        if (strcmp(word, verb_specs[v].name) == 0) c->o->verb = v;
    }
    if (c->o->verb != VERB_NONE) return true;
    if (word[0] == '-') return reject_early_option(c, word);
    return setting_reject(&c->reader, NULL, "unknown verb '%s'; %s", show_text(word).text,
                          choice_hint(c->reader.memory, word, names));
}

static bool has_option(const command_line *c, const char *option) {
    for (const char *const *at = c->next; at < c->end && strcmp(*at, "--") != 0; at++)
        if (strcmp(*at, option) == 0) return true;
    return false;
}

keel_status options_parse(arena *a, const char *const *arguments, size_t count, options *o,
                          keel_error *error) {
    *o = (options){0};
    if (count == 0)
        return fail(error, KEEL_EINPUT,
                    "a verb is missing, as in\n  %s\n`keel --help` lists the verbs",
                    verb_specs[VERB_TRAIN].example);
    command_line c = {.reader = {.memory = a}, .next = arguments, .end = arguments + count, .o = o};
    o->version = has_option(&c, "--version") || strcmp(arguments[0], "version") == 0;
    if (o->version) return KEEL_OK;
    o->help = has_option(&c, "--help") || has_option(&c, "-h") || strcmp(arguments[0], "help") == 0;
    if (strcmp(arguments[0], "help") == 0) c.next++;
    if (o->help && (c.next == c.end || (*c.next)[0] == '-')) return KEEL_OK;
    if (take_verb(&c) && !o->help) take_arguments(&c);
    return setting_reader_finish(&c.reader, error);
}
