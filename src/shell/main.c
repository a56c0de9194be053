#include "bind/host.h"

int main(int argc, char **argv) {
    return host_run(&(Host){.version = GOVSH_VERSION}, argc, argv);
}
