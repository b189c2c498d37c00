/* SIGINT, SIGTERM and SIGHUP ask for a stop, so that a run can write a checkpoint first. A second
 * SIGINT or SIGTERM ends the process at once. */
#ifndef KEEL_CLI_SIGNALS_H
#define KEEL_CLI_SIGNALS_H

#include <stdbool.h>

void signals_catch(void);
bool signals_stop_wanted(void);
/* If a signal came, ends the process by it, so that a shell or a scheduler sees why it ended. */
void signals_pass_on(void);

#endif
