#include "manual/manual.h"
#include "models/builtin.h"

/* Left alone, roff would typeset dashes and quotes, and a command could not be copied. What stands
 * between backticks becomes bold. */
static void append_escaped(strbuf *page, const char *text) {
    bool is_bold = false;
    for (; *text; text++) {
        switch (*text) {
        case '-': strbuf_format(page, "\\-"); break;
        case '\'': strbuf_format(page, "\\(aq"); break;
        case '\\': strbuf_format(page, "\\e"); break;
        case '`':
            is_bold = !is_bold;
            strbuf_format(page, is_bold ? "\\fB" : "\\fR");
            break;
        default: strbuf_append(page, text, 1);
        }
    }
}

/* Some roff as it is, and then a text that ends the line. */
static void append_line(strbuf *page, const char *roff, const char *text) {
    strbuf_format(page, "%s", roff);
    if (text) append_escaped(page, text); /* else the arena has failed */
    strbuf_format(page, "\n");
}

static bool is_listed(const listed_option *o, option_listing listing) {
    for (size_t i = 0; i < listing.count; i++)
        if (listing.items[i].field == o->field && listing.items[i].heading == o->heading)
            return true;
    return false;
}

/* Several verbs take the options of `train`, so those are described once and after that named. */
static void append_options(arena *a, verb v, strbuf *page) {
    option_listing listing = options_list(a, v);
    option_listing known = v == VERB_TRAIN ? (option_listing){0} : options_list(a, VERB_TRAIN);
    const listed_option *end = listing.items + listing.count;
    const char *heading = NULL;
    for (const listed_option *o = listing.items; o < end; o++) {
        if (is_listed(o, known)) continue;
        if (o->heading != heading) append_line(page, ".PP\n", arena_format(a, "%s:", o->heading));
        heading = o->heading;
        append_line(page, ".TP\n",
                    arena_format(a, "`--%s`%s%s", o->name, *o->argument ? " " : "", o->argument));
        append_line(page, "\\&", o->comment);
    }
    const char *start = ".PP\nAs for \\fBtrain\\fR:\n";
    for (const listed_option *o = listing.items; o < end; o++) {
        if (!is_listed(o, known)) continue;
        append_line(page, start, arena_format(a, "`--%s`", o->name));
        start = "";
    }
}

void man_page_append(arena *a, strbuf *page) {
    strbuf_format(page, ".SH VERBS\n");
    for (verb v = VERB_TRAIN; v < (verb)VERB_COUNT; v++) {
        const verb_spec *spec = &verb_specs[v];
        append_line(page, ".SS ", arena_format(a, "%s: %s", spec->name, spec->summary));
        append_line(page, "", arena_format(a, "`keel %s` %s", spec->name, spec->operands));
        append_line(page, ".PP\n", spec->details);
        append_options(a, v, page);
        append_line(page, ".PP\nExample:\n.RS\n.EX\n", spec->example);
        strbuf_format(page, ".EE\n.RE\n");
    }
    strbuf_format(page, ".SH MODELS\n");
    for (const builtin_model *b = builtin_models; b->name; b++)
        append_line(page, "", arena_format(a, "`%s`%s", b->name, b[1].name ? "," : ""));
}
