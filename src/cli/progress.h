/* A progress event as one line of text. */
#ifndef KEEL_CLI_PROGRESS_H
#define KEEL_CLI_PROGRESS_H

#include "keel/command.h"

typedef struct progress_line {
    char text[256];
} progress_line;

/* Like "epoch 2/3: 45%, 8.1k/s, 0:11 left". */
progress_line progress_plain(const keel_event *event);
/* Like "epoch 2/3 [====>     ] 45%, 8.1k/s, 0:11 left"; plain if `columns` leave no room. */
progress_line progress_bar(const keel_event *event, int columns);

#endif
