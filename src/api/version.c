#include "keel/status.h"

const char *keel_version(void) {
    return KEEL_VERSION;
}
