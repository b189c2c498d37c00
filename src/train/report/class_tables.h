/* A finished scorer's cards about classes. With many classes, each shows the most telling. */
#ifndef KEEL_TRAIN_REPORT_CLASS_TABLES_H
#define KEEL_TRAIN_REPORT_CLASS_TABLES_H

#include "tasks/task.h"

enum { MOST_CLASSES_SHOWN = 30 };

void write_class_scores(strbuf *html, const data_schema *schema, void *scorer);
void write_confusion(strbuf *html, const data_schema *schema, void *scorer);

#endif
