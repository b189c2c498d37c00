#include <string.h>

#include "models/builtin.h"
#include "train/options/listing.h"

enum { OPTION_WIDTH = 20, LINE_WIDTH = 80 };

static void append_options(verb v, strbuf *text) {
    arena memory = {0};
    option_listing listing = options_list(&memory, v);
    for (size_t i = 0; i < listing.count; i++) {
        const listed_option *o = &listing.items[i];
        if (i == 0 || o->heading != o[-1].heading) strbuf_format(text, "\n%s:\n", o->heading);
        int rest = OPTION_WIDTH - (int)strlen(o->name) - 1;
        strbuf_format(text, "  --%s %-*s %s\n", o->name, rest, o->argument, o->comment);
    }
    text->failed |= memory.failed;
    arena_free(&memory);
}

static void append_models(strbuf *text) {
    strbuf_format(text, "\nModels:");
    size_t column = LINE_WIDTH;
    for (const builtin_model *b = builtin_models; b->name; b++) {
        size_t width = strlen("  ") + strlen(b->name);
        if (column + width > LINE_WIDTH) column = 0;
        strbuf_format(text, "%s  %s", column == 0 ? "\n" : "", b->name);
        column += width;
    }
    strbuf_format(text, "\n");
}

static void append_overview(strbuf *text) {
    strbuf_format(text, "Keel trains neural networks, with the same bits on every machine.\n\n"
                        "Usage: keel VERB [arguments]\n\n");
    for (verb v = VERB_TRAIN; v < (verb)VERB_COUNT; v++)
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
    append_options(v, text);
    if (spec->takes_recipe) append_models(text);
    strbuf_format(text, "\nExample:\n  %s\n", spec->example);
}
