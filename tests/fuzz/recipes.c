/* A recipe is read, completed and written, and its network is built. Its paths are not opened. */
#include <string.h>

#include "fuzz/fuzzer.h"
#include "models/model.h"
#include "train/recipe/recipe.h"

static bool complete(recipe *r, strbuf *yaml) {
    return accepted(
               recipe_resolve(r, (inheritance){0}, NEEDS_MODEL, &checked_reporter, &last_error)) &&
           accepted(recipe_write(r, yaml, &last_error));
}

/* A run's recipe.yaml must say what the run did. */
static void read_back(const char *written) {
    recipe r = {0};
    strbuf yaml = {0};
    REQUIRE(accepted(recipe_read_text(&r, written, &last_error)) && complete(&r, &yaml));
    REQUIRE(strcmp(strbuf_text(&yaml), written) == 0);
    strbuf_free(&yaml);
    recipe_free(&r);
}

static void build(recipe *r) {
    keel_graph *g = keel_graph_create();
    keel_tensor *photos = keel_input(g, "photos", KEEL_F32, KEEL_SHAPE(KEEL_BATCH, 24, 32, 3));
    keel_tensor *output;
    prior_set priors;
    if (accepted(model_build(&r->model, g, photos, 7, &output, &last_error)))
        (void)accepted(model_lay_out_priors(&r->memory, &r->model, KEEL_SHAPE(24, 32, 3), &priors,
                                            &last_error));
    keel_graph_destroy(g);
}

/* The parts are the file, and the key and the value of a --set. */
void fuzz_recipes(const part parts[PARTS]) {
    recipe r = {0};
    strbuf yaml = {0};
    recipe_override set = {"--set",
                           arena_format(&r.memory, "%.*s", (int)parts[1].size, parts[1].data),
                           arena_format(&r.memory, "%.*s", (int)parts[2].size, parts[2].data)};
    const char *path = lay("recipe.yaml", parts[0]);
    if (accepted(recipe_read(&r, path, &set, parts[1].size > 0, &last_error)) &&
        complete(&r, &yaml)) {
        read_back(strbuf_text(&yaml));
        if (!r.said.model) build(&r); /* the built-in ones are large, and always the same */
    }
    strbuf_free(&yaml);
    recipe_free(&r);
}
