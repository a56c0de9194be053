#include "bind/host.h"
#include "shell/editor.h"

int main(int argc, char **argv) {
    return host_run(&(Host){.version = GOVSH_VERSION, .editor = &readline_editor}, argc, argv);
}
