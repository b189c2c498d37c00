/* The text of an XML file in UTF-8, whatever encoding its first bytes or its declaration name.
 * Expat itself knows only four. */
#ifndef KEEL_DATA_ANNOTATION_XML_TEXT_H
#define KEEL_DATA_ANNOTATION_XML_TEXT_H

#include "base/error.h"
#include "base/strbuf.h"

/* Refuses a file of more than `limit` bytes. The caller frees `text`, after a failure too. */
keel_status xml_text_read(const char *path, size_t limit, strbuf *text, keel_error *error);

#endif
