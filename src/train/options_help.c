#include <string.h>

#include "train/options_table.h"
#include "train/recipe_keys.h"

enum { OPTION_WIDTH = 20 };

static void append_option(strbuf *text, const char *name, const char *argument,
                          const char *comment) {
    int rest = OPTION_WIDTH - (int)strlen(name) - 1;
    strbuf_format(text, "  --%s %-*s %s\n", name, rest, argument, comment);
}

static void append_key_options(verb v, const char *others, strbuf *text) {
    for (const recipe_key *key = recipe_keys; key->field.name; key++)
        if (key_serves(key, v))
            append_option(text, recipe_key_option(key).text, key->argument, key->comment);
    append_option(text, "set", "KEY=VALUE", others);
}

static void append_overview(strbuf *text) {
    strbuf_format(text, "Keel trains neural networks, with the same bits on every machine.\n\n"
                        "Usage: keel VERB [arguments]\n\n");
    for (verb v = VERB_TRAIN; v <= VERB_RECIPE; v++)
        strbuf_format(text, "  %-9s %s\n", verb_specs[v].name, verb_specs[v].summary);
    strbuf_format(
        text,
        "\nExample:\n  %s\n\n"
        "`keel VERB --help` lists a verb's options, and `keel --version` names the release.\n",
        verb_specs[VERB_TRAIN].example);
}

void options_help(verb v, strbuf *text) {
    if (v == VERB_NONE) {
        append_overview(text);
        return;
    }
    const verb_spec *spec = &verb_specs[v];
    strbuf_format(text, "keel %s: %s\n\nUsage: keel %s %s\n%s\n", spec->name, spec->summary,
                  spec->name, spec->operands, spec->details);
    if (spec->takes_recipe) {
        strbuf_format(text, "\nOptions that decide the result:\n");
        append_key_options(v, "any key of the recipe; `keel recipe` prints them", text);
    }
    strbuf_format(text, "\n%s:\n", spec->takes_recipe ? "Options that never change it" : "Options");
    for (const option_spec *option = option_specs; option->field.name; option++)
        if (option_serves(option, v))
            append_option(text, option->field.name, option->argument, option->comment);
    if (v == VERB_PREDICT) {
        strbuf_format(text,
                      "\nA Paddle model holds no preprocessing. These correct Keel's guesses:\n");
        append_key_options(v, "crop_share, filter, channel_order, mean or scale", text);
    }
    strbuf_format(text, "\nExample:\n  %s\n", spec->example);
}
