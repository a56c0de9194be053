/* ImageDecoder has a signature and a shape but no kernel, so a model that holds it can be checked and not run. */
#include "ops/wide.h"

static bool shape_image(OpCall *call) {
    enum { GRAYSCALE = 2 };
    int format;
    return op_choice(call, "pixel_format", &format) && op_expect_rank(call, 0, 1, 1) &&
           op_set_shape(call, 0, SIZES(SIZE_UNKNOWN, SIZE_UNKNOWN, format == GRAYSCALE ? 1 : 3));
}

static const OpDef ops[] = {
    {"ImageDecoder", "The pixels of an image file. govsh checks it, but cannot evaluate it.",
     "versions 20; in encoded_stream:uint8; out image:uint8; attr pixel_format:string(RGB BGR Grayscale)=\"RGB\";",
     CLASS_IMAGE, 0, shape_image},
};
OP_FAMILY(image, "", ops);
