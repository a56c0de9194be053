/* Writes where `dot` put everything, as JSON, for the viewer to draw. Its y axis points down. */
#include "draw/sheet.h"

static void write_point(FILE *output, pointf point, const Box *panel) {
    boxf bounds = GD_bb(panel->draft);
    fprintf(output, "%.0f,%.0f", point.x - bounds.LL.x, bounds.UR.y - point.y);
}

static void write_route(FILE *output, Agedge_t *edge, const Box *panel) {
    const bezier *curve = ED_spl(edge) ? ED_spl(edge)->list : NULL;
    if (!curve) return;
    for (size_t i = 0; i < (size_t)curve->size; i++) {
        write_point(output, curve->list[i], panel);
        fputc(',', output);
    }
    write_point(output, curve->eflag ? curve->ep : curve->list[curve->size - 1], panel);
}

static void write_part(FILE *output, void *part, const Box *panel) {
    if (agobjkind(part) == AGNODE) {
        write_point(output, ND_coord((Agnode_t *)part), panel);
    } else if (agobjkind(part) == AGRAPH) {
        boxf bounds = GD_bb((Agraph_t *)part);
        write_point(output, (pointf){bounds.LL.x, bounds.UR.y}, panel);
        fprintf(output, ",%.0f,%.0f", bounds.UR.x - bounds.LL.x, bounds.UR.y - bounds.LL.y);
    } else {
        write_route(output, part, panel);
    }
}

void sheet_write_positions(FILE *output, const Box *root) {
    fputc('[', output);
    for (size_t i = 0; i < root->children.count; i++) {
        const Box *panel = root->children.items[i];
        fprintf(output, "%s[[%.0f,%.0f]", i ? "," : "", panel->width, panel->height);
        for (size_t k = 0; k < panel->parts.count; k++) {
            fputs(",[", output);
            write_part(output, panel->parts.items[k].draft, panel);
            fputc(']', output);
        }
        fputc(']', output);
    }
    fputc(']', output);
}
