/* govsh-draw FORMAT: reads a sheet from standard input and writes its picture to standard output.
 *
 * It is a program of its own because Graphviz can crash, exit or run for hours, and cannot be interrupted. */
#include <math.h>
#include <string.h>

#include "base/text.h"
#include "draw/context.h"
#include "draw/sheet.h"

/* Cairo stops at 32,767 pixels a side, and takes four bytes for each pixel. */
static const double MAX_PIXELS_A_SIDE = 32000, MAX_PIXELS = 64e6;

static void limit_resolution(const Box *root) {
    double wanted = number_attribute(root->frame, "dpi"), pad = 2 * number_attribute(root->frame, "pad");
    double width = root->width / 72 + pad, height = root->height / 72 + pad;
    double most = fmin(MAX_PIXELS_A_SIDE / fmax(width, height), sqrt(MAX_PIXELS / (width * height)));
    if (wanted > most) set_attribute(root->frame, "dpi", phrase("%.3f", most).text);
}

static bool render(GVC_t *context, Box *root, const char *format, Error *error) {
    if (strcmp(format, "positions") == 0) {
        sheet_write_positions(stdout, root);
        return fflush(stdout) == 0 || fail(error, "the positions could not be written");
    }
    limit_resolution(root);
    /* The `nop2` engine keeps the positions that it is given. */
    if (gvLayout(context, root->frame, "nop2")) return fail(error, "Graphviz could not place the panels");
    bool ok = gvRender(context, root->frame, format, stdout) == 0 && fflush(stdout) == 0;
    gvFreeLayout(context, root->frame);
    return ok || fail(error, "Graphviz could not render the picture as %s", format);
}

/* Graphviz and its font libraries keep memory until exit. */
const char *__asan_default_options(void) { // NOLINT(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
    return "detect_leaks=0";
}

int main(int argc, char **argv) {
    if (argc != 2 || argv[1][0] == '-') {
        fputs("usage: govsh-draw svg|png|pdf|dot|positions <SCENE >PICTURE\nIt serves govsh's pictures.\n", stderr);
        return 2;
    }
    GVC_t *context = context_new();
    Error error = {0};
    Box root;
    bool ok = sheet_read(stdin, &root, &error) && sheet_arrange(context, &root, &error) &&
              render(context, &root, argv[1], &error);
    if (!ok) fprintf(stderr, "%s\n", error.message);
    box_free(context, &root);
    agclose(root.frame);
    gvFreeContext(context);
    return ok ? 0 : 2;
}
