/* The functions of a TileKernel, for the type ELEMENT. tile.c includes this once for each type and width. */

#define NAMED(name) FOR_TARGET(SIMD_JOIN(name, ELEMENT))
#define Vector NAMED(Vector_)
#define Loose NAMED(Loose_)
#define LANES ((int64_t)(VECTOR_BYTES / sizeof(ELEMENT)))
/* With TILE_ROWS, this fills three quarters of the registers with sums. */
#define TILE_VECTORS (VECTOR_REGISTERS / 8)
#define WIDTH (TILE_VECTORS * LANES)

typedef ELEMENT Vector __attribute__((vector_size(VECTOR_BYTES), aligned(1), may_alias));
typedef ELEMENT Loose __attribute__((aligned(1), may_alias));

TARGET static void NAMED(pack_)(void *packed, int64_t depth, Matrix from, Block block) {
    ELEMENT *to = (ELEMENT *)packed + block.row * WIDTH;
    const Loose *source = from.data;
    int64_t whole = from.column_step == 1 ? block.columns / WIDTH * WIDTH : 0;
    for (int64_t k = 0; k < block.rows; k++)
        for (int64_t j = 0; j < whole; j += WIDTH)
            UNROLLED for (int v = 0; v < TILE_VECTORS; v++)((Vector *)(to + j * depth + k * WIDTH))[v] =
                ((const Vector *)(source + k * from.row_step + j))[v];
    for (int64_t j = whole; j < block.columns; j += WIDTH) {
        int64_t width = MIN(WIDTH, block.columns - j);
        ELEMENT *panel = to + j * depth;
        if (width < WIDTH) memset(panel, 0, (size_t)(block.rows * WIDTH) * sizeof *panel);
        if (from.column_step != 1)
            transpose_matrix(panel, WIDTH, source + j * from.column_step, from.column_step, width, block.rows,
                             sizeof *panel);
        for (int64_t k = 0; from.column_step == 1 && k < block.rows; k++)
            memcpy(panel + k * WIDTH, source + k * from.row_step + j, (size_t)width * sizeof *panel);
    }
}

/* `rows` and `vectors` are constants wherever this is inlined, so the sums live in registers. Every element takes the
 * same steps in the same order whatever tile it falls in, which is why the bits do not depend on the threads. */
TARGET __attribute__((always_inline)) static inline void
NAMED(tile_)(const Strip *strip, const ELEMENT *panel, ELEMENT *c, int64_t c_step, int rows, int vectors) {
    Vector sums[TILE_ROWS][TILE_VECTORS];
    UNROLLED for (int i = 0; i < rows; i++) {
        __builtin_prefetch(c + i * c_step + vectors * LANES - 1, 1);
        UNROLLED for (int v = 0; v < vectors; v++) sums[i][v] = (Vector){0};
    }
    const Loose *a = strip->a.data;
    int64_t row_step = strip->a.row_step, column_step = strip->a.column_step;
    for (const ELEMENT *end = panel + strip->depth * WIDTH; panel < end; panel += WIDTH, a += column_step) {
        Vector b[TILE_VECTORS];
        UNROLLED for (int v = 0; v < vectors; v++) b[v] = ((const Vector *)panel)[v];
        UNROLLED for (int i = 0; i < rows; i++) {
            Vector factor = a[i * row_step] - (Vector){0};
            UNROLLED for (int v = 0; v < vectors; v++) sums[i][v] = MULTIPLY_ADD(ELEMENT, factor, b[v], sums[i][v]);
        }
    }
    const Loose *bias = strip->row_bias;
    bool accumulate = strip->accumulate;
    UNROLLED for (int i = 0; i < rows; i++) {
        UNROLLED for (int v = 0; v < vectors; v++) {
            Vector *to = (Vector *)(c + i * c_step) + v;
            if (bias) sums[i][v] += bias[i];
            if (accumulate) sums[i][v] += *to;
            *to = sums[i][v];
        }
    }
}

TARGET __attribute__((always_inline)) static inline void NAMED(rows_)(const Strip *strip, const ELEMENT *panel,
                                                                      ELEMENT *c, int64_t c_step, int vectors) {
    switch (strip->rows) {
    case 1: NAMED(tile_)(strip, panel, c, c_step, 1, vectors); break;
    case 2: NAMED(tile_)(strip, panel, c, c_step, 2, vectors); break;
    case 3: NAMED(tile_)(strip, panel, c, c_step, 3, vectors); break;
    case 4: NAMED(tile_)(strip, panel, c, c_step, 4, vectors); break;
    case 5: NAMED(tile_)(strip, panel, c, c_step, 5, vectors); break;
    default: NAMED(tile_)(strip, panel, c, c_step, TILE_ROWS, vectors);
    }
}

TARGET __attribute__((noinline)) static void NAMED(panel_)(const Strip *strip, const ELEMENT *panel, ELEMENT *c,
                                                           int64_t c_step, int64_t width) {
    if (width > WIDTH / 2)
        NAMED(rows_)(strip, panel, c, c_step, TILE_VECTORS);
    else
        NAMED(rows_)(strip, panel, c, c_step, TILE_VECTORS / 2);
}

TARGET static void NAMED(multiply_)(const Strip *strip) {
    const ELEMENT *packed = strip->packed;
    ELEMENT *c = strip->c;
    int64_t j = 0;
    for (; j + WIDTH <= strip->columns; j += WIDTH)
        NAMED(panel_)(strip, packed + j * strip->depth, c + j, strip->c_step, WIDTH);
    if (j == strip->columns) return;

    ELEMENT edge[TILE_ROWS][WIDTH] = {{0}};
    size_t bytes = (size_t)(strip->columns - j) * sizeof *c;
    for (int64_t i = 0; strip->accumulate && i < strip->rows; i++) memcpy(edge[i], c + i * strip->c_step + j, bytes);
    NAMED(panel_)(strip, packed + j * strip->depth, (ELEMENT *)edge, WIDTH, strip->columns - j);
    for (int64_t i = 0; i < strip->rows; i++) memcpy(c + i * strip->c_step + j, edge[i], bytes);
}

static const TileKernel NAMED(kernel_) = {WIDTH, NAMED(pack_), NAMED(multiply_)};
