#include "runtime/api.h"

#include <dlfcn.h>
#include <stdlib.h>

/* The API of release 1.N has the number N. */
enum { API_VERSION = 14 };

typedef void (*Function)(void);

typedef struct {
    const Function *(*functions)(uint32_t version);
    const char *(*release)(void);
} Entrance;

Ort ort;

bool ort_ok(Status *status, Error *error) {
    if (!status) return true;
    fail(error, "%s", ort.get_error_message(status));
    ort.release_status(status);
    return false;
}

static void take_functions(const Function *table) {
#define TAKE(place, result, name, parameters) ort.name = (__typeof__(ort.name))table[place];
    ORT_FUNCTIONS(TAKE)
#undef TAKE
}

bool ort_open(const char *library, Error *error) {
    /* The call that turns telemetry off comes too late: by then the library has stored a device id and events. */
    setenv("ORT_DISABLE_TELEMETRY", "1", true);
    void *handle = dlopen(library, RTLD_NOW);
    if (!handle) return fail(error, "it cannot be loaded (%s)", dlerror());
    const Entrance *(*find_entrance)(void) = dlsym(handle, "OrtGetApiBase");
    const Entrance *entrance = find_entrance ? find_entrance() : NULL;
    if (!entrance) return fail(error, "it is not onnxruntime, since it has no OrtGetApiBase");
    ort.release = entrance->release();
    const Function *table = entrance->functions(API_VERSION);
    if (!table) return fail(error, "it is onnxruntime %s, which is too old; 1.%d is needed", ort.release, API_VERSION);
    take_functions(table);
    return ort_ok(ort.create_env(LOG_FATAL_ONLY, "govsh", &ort.environment), error) &&
           ort_ok(ort.disable_telemetry_events(ort.environment), error) &&
           ort_ok(ort.get_allocator_with_default_options(&ort.allocator), error);
}
