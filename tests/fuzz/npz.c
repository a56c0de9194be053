/* NumPy's .npz format. An archive is refused with a message, or gives every array that it names. */
#include "tensor/npz.h"

#include <sys/mman.h>
#include <unistd.h>

#include "fuzz/fuzz.h"

static bool is_wanted(void *context, Name array) {
    (void)context;
    return name_size(array) % 4 != 3;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    int file = memfd_create("archive", 0);
    require(write(file, bytes, size) == (ssize_t)size, "the archive is written", NULL);
    Error error = {0};
    NamedTensors arrays = {0};
    bool ok = npz_load(phrase("/proc/self/fd/%d", file).text, (ArrayFilter){is_wanted}, &arrays, &error);
    require(ok || error.message[0], "a refusal has a message", NULL);
    for (size_t i = 0; ok && i < arrays.count; i++)
        require(!arrays.items[i].tensor == !is_wanted(NULL, arrays.items[i].name), "just what is wanted is read", NULL);
    named_tensors_free(&arrays);
    close(file);
    return 0;
}
