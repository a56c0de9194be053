#include "draw/context.h"

#ifdef BUNDLED

#include <stdlib.h>

#include "base/path.h"

extern gvplugin_library_t gvplugin_core_LTX_library, gvplugin_dot_layout_LTX_library, gvplugin_neato_layout_LTX_library,
    gvplugin_pango_LTX_library;

static const lt_symlist_t PLUGINS[] = {
    {"gvplugin_core_LTX_library", &gvplugin_core_LTX_library},
    {"gvplugin_dot_layout_LTX_library", &gvplugin_dot_layout_LTX_library},
    {"gvplugin_neato_layout_LTX_library", &gvplugin_neato_layout_LTX_library},
    {"gvplugin_pango_LTX_library", &gvplugin_pango_LTX_library},
    {NULL, NULL},
};

/* Text is measured in the bundled fonts, so a picture is the same on a system that has none. */
GVC_t *context_new(void) {
    Name program = path_resolve("/proc/self/exe");
    if (program) setenv("FONTCONFIG_FILE", path_join(path_folder(program), "../share/govsh/fonts/fonts.conf"), 1);
    return gvContextPlugins(PLUGINS, 0);
}

#else

GVC_t *context_new(void) {
    return gvContext();
}

#endif
