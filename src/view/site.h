// What the server answers, and to whom. Under /SECRET/ there is the page, `ask` and `news`; it opens no file.
#pragma once

#include <microhttpd.h>

enum { SECRET_BYTES = 24, SECRET_DIGITS = 2 * SECRET_BYTES };

typedef struct {
    char secret[SECRET_DIGITS + 1];
    unsigned port;
    const char *page;
    size_t page_size;
} Site;

// libmicrohttpd's access handler, with the Site as its closure, and the callback that frees what that kept.
enum MHD_Result site_answer(void *site, struct MHD_Connection *connection, const char *path, const char *method,
                            const char *version, const char *upload, size_t *upload_size, void **kept);
void site_forget(void *site, struct MHD_Connection *connection, void **kept, enum MHD_RequestTerminationCode reason);
