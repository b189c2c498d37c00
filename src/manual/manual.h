/* The parts of the man page and of bash's completion that come from the tables of options. The
 * build runs this program; it is no part of the library. A failure shows in the arena or the text.
 */
#ifndef KEEL_MANUAL_MANUAL_H
#define KEEL_MANUAL_MANUAL_H

#include "train/options/listing.h"

/* The sections VERBS and MODELS, in roff. */
void man_page_append(arena *a, strbuf *page);
/* The items of the array that keel.bash.in describes. */
void completion_append(arena *a, strbuf *script);

#endif
