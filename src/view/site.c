#include "view/site.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/relay.h"
#include "view/shell.h"

static const char PLAIN_TEXT[] = "text/plain; charset=utf-8";

typedef struct {
    size_t size; // more than there is room for, if the request is too long
    char bytes[RELAY_LONGEST_REQUEST];
} Upload;

static enum MHD_Result respond(struct MHD_Connection *connection, unsigned status, const char *type, const char *body,
                               size_t size) {
    struct MHD_Response *response = MHD_create_response_from_buffer(size, (void *)body, MHD_RESPMEM_MUST_COPY);
    if (!response) return MHD_NO;
    MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE, type);
    MHD_add_response_header(response, MHD_HTTP_HEADER_CACHE_CONTROL, "no-store");
    MHD_add_response_header(response, "X-Content-Type-Options", "nosniff");
    MHD_add_response_header(response, "Referrer-Policy", "same-origin");
    enum MHD_Result result = MHD_queue_response(connection, status, response);
    MHD_destroy_response(response);
    return result;
}

static enum MHD_Result say(struct MHD_Connection *connection, unsigned status, const char *text) {
    return respond(connection, status, PLAIN_TEXT, text, strlen(text));
}

// ---- Who may ask ----

// The time that it takes tells nothing of how much was right.
static bool has_secret(const Site *site, const char *path) {
    if (strlen(path) < SECRET_DIGITS + 2) return false;
    unsigned char difference = (path[0] != '/') | (path[SECRET_DIGITS + 1] != '/');
    for (size_t i = 0; i < SECRET_DIGITS; i++) difference |= (unsigned char)(path[i + 1] ^ site->secret[i]);
    return !difference;
}

// Another name may have been pointed at this machine by a stranger's name server.
static bool is_own_host(const Site *site, const char *host) {
    static const char *const NAMES[] = {"127.0.0.1", "localhost"};
    for (size_t i = 0; host && i < sizeof NAMES / sizeof *NAMES; i++) {
        char own[sizeof "127.0.0.1:65535"];
        (void)snprintf(own, sizeof own, "%s:%u", NAMES[i], site->port);
        if (strcmp(host, own) == 0) return true;
    }
    return false;
}

static bool is_admitted(const Site *site, struct MHD_Connection *connection, const char *path) {
    static const char SCHEME[] = "http://";
    const char *host = MHD_lookup_connection_value(connection, MHD_HEADER_KIND, MHD_HTTP_HEADER_HOST);
    const char *origin = MHD_lookup_connection_value(connection, MHD_HEADER_KIND, MHD_HTTP_HEADER_ORIGIN);
    if (!has_secret(site, path) || !is_own_host(site, host)) return false;
    return !origin || (strncmp(origin, SCHEME, strlen(SCHEME)) == 0 && strcmp(origin + strlen(SCHEME), host) == 0);
}

// ---- What there is ----

static enum MHD_Result answer_news(struct MHD_Connection *connection) {
    const char *seen = MHD_lookup_connection_value(connection, MHD_GET_ARGUMENT_KIND, "seen");
    char count[sizeof "18446744073709551615"];
    (void)snprintf(count, sizeof count, "%lu", shell_await_news(seen ? strtoul(seen, NULL, 10) : 0));
    return say(connection, MHD_HTTP_OK, count);
}

static enum MHD_Result answer_request(struct MHD_Connection *connection, const Upload *request) {
    if (request->size > sizeof request->bytes)
        return say(connection, MHD_HTTP_CONTENT_TOO_LARGE, "The request is too long.");
    size_t size;
    char *reply = shell_ask(request->bytes, request->size, &size);
    if (!reply) return say(connection, MHD_HTTP_SERVICE_UNAVAILABLE, "govsh did not answer.");
    enum MHD_Result result = respond(connection, MHD_HTTP_OK, "application/jsonl", reply, size);
    free(reply);
    return result;
}

enum MHD_Result site_answer(void *closure, struct MHD_Connection *connection, const char *path, const char *method,
                            const char *version, const char *upload, size_t *upload_size, void **kept) {
    (void)version;
    const Site *site = closure;
    if (!is_admitted(site, connection, path))
        return say(connection, MHD_HTTP_FORBIDDEN, "Open the whole address that `view` printed.");
    Upload *request = *kept;
    if (!request) return (*kept = calloc(1, sizeof *request)) ? MHD_YES : MHD_NO;
    if (*upload_size) {
        if (request->size + *upload_size <= sizeof request->bytes)
            memcpy(request->bytes + request->size, upload, *upload_size);
        request->size += *upload_size;
        *upload_size = 0;
        return MHD_YES;
    }
    const char *name = path + SECRET_DIGITS + 2;
    bool gets = strcmp(method, MHD_HTTP_METHOD_GET) == 0, posts = strcmp(method, MHD_HTTP_METHOD_POST) == 0;
    if (gets && !*name)
        return respond(connection, MHD_HTTP_OK, "text/html; charset=utf-8", site->page, site->page_size);
    if (gets && strcmp(name, "news") == 0) return answer_news(connection);
    if (posts && strcmp(name, "ask") == 0) return answer_request(connection, request);
    return say(connection, MHD_HTTP_NOT_FOUND, "There is no such thing here.");
}

void site_forget(void *site, struct MHD_Connection *connection, void **kept, enum MHD_RequestTerminationCode reason) {
    (void)site;
    (void)connection;
    (void)reason;
    free(*kept);
}
