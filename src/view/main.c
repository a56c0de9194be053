// govsh-view PORT: the web server of `view`. Its standard input is the page, and its output the socket of base/relay.h.
//
// It is a program of its own because libmicrohttpd brings GnuTLS, which takes longer to load than govsh to start.
#include <arpa/inet.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/stat.h>

#include "base/relay.h"
#include "view/shell.h"
#include "view/site.h"

enum { MOST_CONNECTIONS = 128, IDLE_SECONDS = 60 };

static bool make_secret(Site *site) {
    unsigned char bytes[SECRET_BYTES];
    if (getentropy(bytes, sizeof bytes) != 0) return false;
    for (size_t i = 0; i < sizeof bytes; i++) (void)snprintf(site->secret + 2 * i, sizeof "ff", "%02x", bytes[i]);
    return true;
}

static bool map_page(Site *site) {
    struct stat file;
    if (fstat(STDIN_FILENO, &file) != 0) return false;
    site->page_size = (size_t)file.st_size;
    site->page = mmap(NULL, site->page_size, PROT_READ, MAP_PRIVATE, STDIN_FILENO, 0);
    return site->page != MAP_FAILED;
}

// The socket is made here, since the port must be known before the first request, and so must why it was refused.
static int listen_on_loopback(Site *site) {
    struct sockaddr_in address = {AF_INET, htons((uint16_t)site->port), {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof address;
    int listener = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK, 0);
    bool listens = listener >= 0 && setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) == 0 &&
                   bind(listener, (struct sockaddr *)&address, size) == 0 && listen(listener, SOMAXCONN) == 0 &&
                   getsockname(listener, (struct sockaddr *)&address, &size) == 0;
    site->port = ntohs(address.sin_port);
    return listens ? listener : -1;
}

static bool serve(Site *site) {
    int listener = listen_on_loopback(site);
    return listener >= 0 &&
           MHD_start_daemon(MHD_USE_THREAD_PER_CONNECTION | MHD_USE_POLL_INTERNAL_THREAD, 0, NULL, NULL, site_answer,
                            site, MHD_OPTION_LISTEN_SOCKET, listener, MHD_OPTION_NOTIFY_COMPLETED, site_forget, site,
                            MHD_OPTION_CONNECTION_LIMIT, (unsigned)MOST_CONNECTIONS, MHD_OPTION_CONNECTION_TIMEOUT,
                            (unsigned)IDLE_SECONDS, MHD_OPTION_END);
}

int main(int argc, char **argv) {
    if (argc != 2 || argv[1][0] == '-') {
        fputs("usage: govsh-view PORT\nIt serves govsh's `view`.\n", stderr);
        return 2;
    }
    Site site = {.port = (unsigned)strtoul(argv[1], NULL, 10)};
    if (!make_secret(&site) || !map_page(&site) || !serve(&site)) {
        dprintf(SHELL_RELAY, "%c%s", RELAY_FAILURE, strerror(errno));
        return 2;
    }
    dprintf(SHELL_RELAY, "http://127.0.0.1:%u/%s/", site.port, site.secret);
    shell_follow();
    _exit(0); // threads may still be waiting for news
}
