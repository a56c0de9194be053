/* The functions of a ByteKernel. byte_tile.c includes this once for each CELL_DEPTH and width. */
#if CELL_DEPTH == 2 || VECTOR_BYTES > 16

#define NAMED(name) FOR_TARGET(SIMD_JOIN(name, CELL_DEPTH))
#define TILE_VECTORS (VECTOR_REGISTERS / 8)
#define WIDTH (TILE_VECTORS * LANES)
#define ELEMENT_BITS (32 / CELL_DEPTH)
#define ONES ((CELL_DEPTH == 4 ? 0x01010101U : 0x00010001U) + (Words){0})
#define Pairs NAMED(Pairs_)

typedef int16_t Pairs __attribute__((vector_size(VECTOR_BYTES)));

/* Adds the products within each cell to `sums`. With intrinsics, GCC copies each sum to another register and back. */
INLINE Words NAMED(dot_)(Words sums, Words a, Words b) {
#if CELL_DEPTH == 4 && VECTOR_BYTES == 64
    __asm__("vpdpbusd %2, %1, %0" : "+v"(sums) : "v"(a), "v"(b));
#elif CELL_DEPTH == 4
    __asm__("%{vex%} vpdpbusd %2, %1, %0" : "+x"(sums) : "x"(a), "x"(b));
#elif VECTOR_BYTES > 16
    Words products;
    __asm__("vpmaddwd %3, %2, %1\n\tvpaddd %1, %0, %0" : "+v"(sums), "=&v"(products) : "v"(a), "v"(b));
#else
    /* A uint8 times an int8 fits in 16 bits. */
    Words products = (Words)((Pairs)a * (Pairs)b);
    sums += (Words)(((Bits)(products << 16) >> 16) + ((Bits)products >> 16));
#endif
    return sums;
}

/* ---- Packing ---- */

TARGET static uint32_t NAMED(pack_row_)(uint32_t *cells, const uint8_t *row, int64_t depth, bool is_signed) {
    typedef uint8_t Source __attribute__((vector_size(LANES * CELL_DEPTH), aligned(1), may_alias));
    uint8_t flip = is_signed ? 0x80 : 0;
    Words sums = {0};
    for (; depth >= LANES * CELL_DEPTH; depth -= LANES * CELL_DEPTH, row += LANES * CELL_DEPTH, cells += LANES) {
        Source bytes = *(const Source *)row ^ flip;
#if CELL_DEPTH == 4
        *(Words *)cells = (Words)bytes;
#else
        *(Words *)cells = (Words) __builtin_convertvector(bytes, Pairs);
#endif
        sums = NAMED(dot_)(sums, *(Words *)cells, ONES);
    }
    uint32_t sum = 0;
    for (int lane = 0; lane < LANES; lane++) sum += sums[lane];
    for (int64_t i = 0; i < depth; i++) {
        uint32_t element = row[i] ^ flip;
        if (i % CELL_DEPTH == 0) cells[i / CELL_DEPTH] = 0;
        cells[i / CELL_DEPTH] |= element << (i % CELL_DEPTH * ELEMENT_BITS);
        sum += element;
    }
    return sum;
}

/* One cell of each of LANES columns. */
INLINE Words NAMED(cells_of_)(const uint8_t *from, int64_t step, bool is_signed) {
    Words cells = {0};
    UNROLLED for (int i = 0; i < CELL_DEPTH; i++) cells |= FOR_TARGET(load_bytes)(from + i * step) << i * ELEMENT_BITS;
#if CELL_DEPTH == 4
    return cells ^ (is_signed ? 0 : 0x80808080);
#else
    return (Words)((Pairs)(cells ^ (is_signed ? 0x00800080 : 0)) - 128);
#endif
}

/* The same at the edges of the matrix, past which all is 0. */
TARGET static Words NAMED(cells_at_edge_)(const uint8_t *from, int64_t step, int64_t rows, int64_t columns,
                                          bool is_signed) {
    uint8_t filled[CELL_DEPTH][LANES];
    memset(filled, is_signed ? 0 : 0x80, sizeof filled);
    for (int64_t i = 0; i < MIN(rows, CELL_DEPTH); i++) memcpy(filled[i], from + i * step, (size_t)MIN(columns, LANES));
    return NAMED(cells_of_)((const uint8_t *)filled, LANES, is_signed);
}

TARGET static void NAMED(pack_rows_)(ByteBlock *block, int64_t first, int64_t rows, const uint8_t *from, int64_t step,
                                     bool is_signed) {
    enum { ROWS_AHEAD = 16, CACHE_LINE = 64 };
    uint64_t columns = (uint64_t)block->columns, depth = (uint64_t)block->cells;
    uint32_t *to = block->panels + first / CELL_DEPTH * WIDTH;
    for (; rows > 0; rows -= CELL_DEPTH, to += WIDTH) {
        /* The rows are too short for the processor to see what comes next. */
        for (int64_t i = ROWS_AHEAD; i < MIN(ROWS_AHEAD + CELL_DEPTH, rows); i++)
            for (uint64_t j = 0; j < columns + CACHE_LINE - 1; j += CACHE_LINE) __builtin_prefetch(from + i * step + j);
        for (uint64_t j = 0; j < columns; j += LANES) {
            Words cells = rows >= CELL_DEPTH && j + LANES <= columns
                              ? NAMED(cells_of_)(from + j, step, is_signed)
                              : NAMED(cells_at_edge_)(from + j, step, rows, (int64_t)(columns - j), is_signed);
            *(Words *)(to + j / WIDTH * WIDTH * depth + j % WIDTH) = cells;
            *(Words *)(block->sums + j) = NAMED(dot_)(*(Words *)(block->sums + j), ONES, cells);
        }
        if (rows > CELL_DEPTH) from += CELL_DEPTH * step;
    }
}

/* ---- Multiplying ---- */

/* `rows` and `vectors` are constants wherever this is inlined, so the sums live in registers. */
INLINE void NAMED(tile_)(const ByteStrip *strip, int64_t column, int32_t *c, int64_t c_step, int rows, int vectors) {
    const ByteBlock *block = strip->block;
    Words sums[TILE_ROWS][TILE_VECTORS];
    UNROLLED for (int i = 0; i < rows; i++) UNROLLED for (int v = 0; v < vectors; v++) {
        __builtin_prefetch(c + i * c_step + v * LANES, 1);
        sums[i][v] = (Words){0};
    }
    const uint32_t *a = strip->a, *panel = block->panels + column * block->cells;
    int64_t a_step = strip->a_step;
    for (const uint32_t *end = a + block->cells; a < end; a++, panel += WIDTH) {
        Words b[TILE_VECTORS];
        UNROLLED for (int v = 0; v < vectors; v++) b[v] = ((const Words *)panel)[v];
        UNROLLED for (int i = 0; i < rows; i++) {
            Words factor = a[i * a_step] + (Words){0};
            UNROLLED for (int v = 0; v < vectors; v++) sums[i][v] = NAMED(dot_)(sums[i][v], factor, b[v]);
        }
    }
    bool accumulate = strip->accumulate;
    UNROLLED for (int i = 0; i < rows; i++) {
        ByteRow row = strip->about_rows[i];
        UNROLLED for (int v = 0; v < vectors; v++) {
            Words *to = (Words *)(c + i * c_step) + v;
            Words before = -row.sum * ((const Words *)(block->zero_points + column))[v];
            if (accumulate) before = *to;
            *to = before + sums[i][v] - row.zero_point * ((const Words *)(block->sums + column))[v];
        }
    }
}

INLINE void NAMED(rows_)(const ByteStrip *strip, int64_t column, int32_t *c, int64_t c_step, int vectors) {
    switch (strip->rows) {
    case 1: NAMED(tile_)(strip, column, c, c_step, 1, vectors); break;
    case 2: NAMED(tile_)(strip, column, c, c_step, 2, vectors); break;
    case 3: NAMED(tile_)(strip, column, c, c_step, 3, vectors); break;
    case 4: NAMED(tile_)(strip, column, c, c_step, 4, vectors); break;
    case 5: NAMED(tile_)(strip, column, c, c_step, 5, vectors); break;
    default: NAMED(tile_)(strip, column, c, c_step, TILE_ROWS, vectors);
    }
}

/* Lanes past the last column multiply what an earlier block has left, and are not stored. */
TARGET __attribute__((noinline)) static void NAMED(panel_)(const ByteStrip *strip, int64_t column, int32_t *c,
                                                           int64_t c_step) {
    if (strip->block->columns - column > WIDTH / 2)
        NAMED(rows_)(strip, column, c, c_step, TILE_VECTORS);
    else
        NAMED(rows_)(strip, column, c, c_step, TILE_VECTORS / 2);
}

TARGET static void NAMED(multiply_)(const ByteStrip *strip) {
    int64_t j = 0, columns = strip->block->columns;
    for (; j + WIDTH <= columns; j += WIDTH) NAMED(panel_)(strip, j, strip->c + j, strip->c_step);
    if (j == columns) return;

    int32_t edge[TILE_ROWS][WIDTH] = {{0}}, *c = strip->c + j;
    size_t bytes = (size_t)(columns - j) * sizeof *c;
    for (int64_t i = 0; strip->accumulate && i < strip->rows; i++) memcpy(edge[i], c + i * strip->c_step, bytes);
    NAMED(panel_)(strip, j, (int32_t *)edge, WIDTH);
    for (int64_t i = 0; i < strip->rows; i++) memcpy(c + i * strip->c_step, edge[i], bytes);
}

static const ByteKernel NAMED(kernel_) = {WIDTH, CELL_DEPTH, NAMED(pack_row_), NAMED(pack_rows_), NAMED(multiply_)};
#endif
