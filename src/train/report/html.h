/* Appending users' text, numbers and pictures to a page. */
#ifndef KEEL_TRAIN_REPORT_HTML_H
#define KEEL_TRAIN_REPORT_HTML_H

#include "base/strbuf.h"
#include "image/image.h"

/* Markup, as it is. */
void html_put(strbuf *html, const char *markup);
/* Any text, for an element or an attribute in double quotes. */
void html_text(strbuf *html, const char *text);
/* A name from the user's data, as show_text() gives it, in an element that the style may cut. */
void html_name(strbuf *html, const char *name);
/* A bar that fills a share of its element. */
void html_bar(strbuf *html, double share);

/* Like "12,345". */
short_text show_count(int64_t count);

/* A PNG as a data URI. */
void html_picture(strbuf *html, const image *picture);
/* The most that it appends. It holds no more than that again meanwhile. */
size_t html_picture_bytes(image_size size);

#endif
