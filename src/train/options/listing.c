#include "train/options/listing.h"

static void list_keys(arena *a, verb v, const char *heading, const char *other_keys,
                      option_listing *listing) {
    for (const recipe_key *key = recipe_keys; key->field.name; key++) {
        if (!key_serves(key, v)) continue;
        listed_option option = {heading, arena_text(a, recipe_key_option(key).text), key->argument,
                                key->comment, &key->field};
        if (option.name) (void)LIST_PUSH(a, listing, option);
    }
    listed_option set = {heading, "set", "KEY=VALUE", other_keys, NULL};
    (void)LIST_PUSH(a, listing, set);
}

static void list_specs(arena *a, verb v, const char *heading, option_listing *listing) {
    for (const option_spec *spec = option_specs; spec->field.name; spec++) {
        listed_option option = {heading, spec->field.name, spec->argument, spec->comment,
                                &spec->field};
        if (option_serves(spec, v)) (void)LIST_PUSH(a, listing, option);
    }
}

option_listing options_list(arena *a, verb v) {
    option_listing listing = {0};
    bool takes_recipe = verb_specs[v].takes_recipe;
    if (takes_recipe)
        list_keys(a, v, "Options that decide the result",
                  "any key of the recipe; `keel recipe` prints them", &listing);
    list_specs(a, v, takes_recipe ? "Options that never change it" : "Options", &listing);
    if (v == VERB_PREDICT)
        list_keys(a, v, "A Paddle model holds no preprocessing. These correct Keel's guesses",
                  "crop_share, filter, channel_order, mean or scale", &listing);
    return listing;
}
