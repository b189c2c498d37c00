#include "keel/store.h"

#include "base/environment.h"
#include "train/weights/state_file.h"

keel_status keel_store_save(keel_store *store, const char *path, keel_error *error) {
    if (!store || !path)
        return fail(error, KEEL_EINPUT, "keel_store_save needs a store and a path");
    host_environment host = environment_enter();
    keel_status status = state_file_save(store, SCOPE_TRAINING, path, NULL, 0, error);
    environment_leave(&host);
    return status;
}

keel_status keel_store_load(keel_store *store, const char *path, keel_error *error) {
    if (!store || !path)
        return fail(error, KEEL_EINPUT, "keel_store_load needs a store and a path");
    host_environment host = environment_enter();
    safetensors file;
    keel_status status = state_file_open(&file, path, error);
    if (status == KEEL_OK) status = state_file_load(store, &file, error);
    safetensors_close(&file);
    environment_leave(&host);
    return status;
}
