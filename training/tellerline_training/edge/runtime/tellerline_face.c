/* SPDX-License-Identifier: Apache-2.0 */
/* Samples the note on a grid of blocks, and computes its features, normalized for lighting. */
#include "tellerline_stages.h"

#define BLOCK_ROWS 12
#define BLOCK_COLUMNS 32
#define BOX_SIDE ((TL_WIDTH + (BLOCK_COLUMNS / 2)) / BLOCK_COLUMNS) /* In pixels, for one block. */
#define MEAN_MAGNITUDE 24
#define MAX_BLANK_MAGNITUDE 8 /* A note is blank if its cells' mean magnitude is below this. */
#define MAX_CELL 90

/* The positions of a row's boxes on one axis of the image, in 1/32768 of a pixel. */
typedef struct {
    int32_t start;
    int32_t step;
} row_positions;

typedef struct {
    int16_t blocks[BLOCK_ROWS][BLOCK_COLUMNS]; /* Four times the mean grey level of each box. */
#if TL_CHANNELS == 3
    int16_t colours[TL_CHROMA_BLOCKS][3]; /* Sums of 4 x 4 blocks. */
#endif
} face_sums;

/* Returns four times the mean of one channel in the box whose top left sample is at `pixel`. */
static inline int32_t sum_box(const uint8_t *pixel)
{
    const int32_t side = BOX_SIDE;
    uint32_t sum = 0u;
    TL_UNROLL_4
    for (int32_t y = 0; y < side; y++) {
        TL_UNROLL_4
        for (int32_t x = 0; x < side; x++) {
            sum += pixel[((y * TL_WIDTH) + x) * TL_CHANNELS];
        }
    }
    sum = (4u * sum) / ((uint32_t)side * (uint32_t)side);
    return (int32_t)sum;
}

/* Returns the coordinate of the centre of `row`, between those of the top and bottom edges. */
static int32_t interpolate_row(int32_t top, int32_t bottom, int32_t row)
{
    return ((top * ((2 * (BLOCK_ROWS - row)) - 1)) + (bottom * ((2 * row) + 1))) / (2 * BLOCK_ROWS);
}

/* Returns the positions of the boxes between the coordinates `left` and `right` of a row's ends,
 * clamped to the image's `size` on that axis. */
static row_positions locate_row(int32_t left, int32_t right, int32_t size)
{
    const int32_t half_step = (right - left) >> 6;
    const int32_t offset = 128 - (128 * BOX_SIDE);
    const int32_t max_start = (256 * (size - BOX_SIDE)) + 255;
    const int32_t first = tl_clamp(left + half_step + offset, 0, max_start);
    const int32_t last = tl_clamp((right - half_step) + offset, 0, max_start);
    const row_positions positions = {first * 128, ((last - first) * 128) / (BLOCK_COLUMNS - 1)};
    return positions;
}

static void sample_row(const uint8_t *image, const tl_point corners[4], int32_t row, face_sums *sums)
{
    const row_positions horizontal = locate_row(interpolate_row(corners[0].x, corners[3].x, row),
                                                interpolate_row(corners[1].x, corners[2].x, row), TL_WIDTH);
    const row_positions vertical = locate_row(interpolate_row(corners[0].y, corners[3].y, row),
                                              interpolate_row(corners[1].y, corners[2].y, row), TL_HEIGHT);
    int16_t *blocks = sums->blocks[row];
    int32_t x = horizontal.start;
    int32_t y = vertical.start;
    TL_UNROLL_4
    for (int32_t column = 0; column < BLOCK_COLUMNS; column++) {
        const uint8_t *pixel = &image[(((y >> 15) * TL_WIDTH) + (x >> 15)) * TL_CHANNELS];
#if TL_CHANNELS == 3
        int16_t *colour = sums->colours[((row / 4) * (BLOCK_COLUMNS / 4)) + (column / 4)];
        int32_t grey = 2;
        for (int32_t channel = 0; channel < 3; channel++) {
            const int32_t level = sum_box(&pixel[channel]);
            colour[channel] += (int16_t)level;
            grey += (channel == 1) ? (2 * level) : level;
        }
        blocks[column] = (int16_t)(grey / 4);
#else
        blocks[column] = (int16_t)sum_box(pixel);
#endif
        x += horizontal.step;
        y += vertical.step;
    }
}

/* Computes each inner block minus its 3 x 5 neighbourhood. Returns the sum of their magnitudes. */
static int32_t compute_detail(const face_sums *sums, int16_t *detail)
{
    int32_t total = 0;
    for (int32_t row = 1; row <= TL_CELL_ROWS; row++) {
        int32_t columns[BLOCK_COLUMNS + 2]; /* Sums of three rows, with each end repeated. */
        TL_UNROLL_4
        for (int32_t x = 0; x < BLOCK_COLUMNS; x++) {
            columns[x + 1] = (int32_t)sums->blocks[row - 1][x] + sums->blocks[row][x] + sums->blocks[row + 1][x];
        }
        columns[0] = columns[1];
        columns[BLOCK_COLUMNS + 1] = columns[BLOCK_COLUMNS];
        int32_t window_sum = columns[0] + columns[1] + columns[2] + columns[3];
        TL_UNROLL_10
        for (int32_t x = 0; x < TL_CELL_COLUMNS; x++) {
            window_sum += columns[x + 4];
            const int32_t difference = ((15 * (int32_t)sums->blocks[row][x + 1]) - window_sum) >> 2;
            detail[((row - 1) * TL_CELL_COLUMNS) + x] = (int16_t)difference;
            total += tl_abs(difference);
            window_sum -= columns[x];
        }
    }
    return total;
}

#if TL_CHANNELS == 3
static void compute_chroma(const face_sums *sums, int8_t *features)
{
    for (int32_t block = 0; block < TL_CHROMA_BLOCKS; block++) {
        const int32_t red = sums->colours[block][0];
        const int32_t green = sums->colours[block][1];
        const int32_t blue = sums->colours[block][2];
        const int32_t total = red + green + blue + 1024;
        const int32_t red_green = ((((red - green) + total) * 600) / total) - 600;
        const int32_t yellow_blue = (((red + green + (2 * (total - blue))) * 300) / total) - 600;
        features[block] = (int8_t)tl_clamp(red_green, -127, 127);
        features[block + TL_CHROMA_BLOCKS] = (int8_t)tl_clamp(yellow_blue, -127, 127);
    }
}
#endif

bool tl_sample_face(const uint8_t *image, const tl_point corners[4], int8_t *features)
{
    face_sums sums;
    int16_t detail[TL_CELLS];
#if TL_CHANNELS == 3
    for (int32_t i = 0; i < (3 * TL_CHROMA_BLOCKS); i++) {
        sums.colours[i / 3][i % 3] = 0;
    }
#endif
    for (int32_t row = 0; row < BLOCK_ROWS; row++) {
        sample_row(image, corners, row, &sums);
    }
#if TL_CHANNELS == 3
    compute_chroma(&sums, &features[TL_CELLS]);
#endif
    const int32_t total = compute_detail(&sums, detail);
    const bool has_print = total >= (MAX_BLANK_MAGNITUDE * TL_CELLS);
    if (has_print) {
        const int32_t gain = ((int32_t)MEAN_MAGNITUDE * TL_CELLS * 4096) / (total + (4 * TL_CELLS));
        TL_UNROLL_10
        for (int32_t i = 0; i < TL_CELLS; i++) {
            const int32_t cell = ((detail[i] * gain) + 2048) >> 12;
            features[i] = (int8_t)cell;
            /* Few cells are out of range, so one range check is faster than tl_clamp. */
            if ((cell < -MAX_CELL) || (cell > MAX_CELL)) {
                features[i] = (int8_t)((cell < 0) ? -MAX_CELL : MAX_CELL);
            }
        }
    } else {
        /* A zero vector is near a low-contrast design, so blank paper gets a vector far from all. */
        for (int32_t i = 0; i < TL_CELLS; i++) {
            features[i] = (int8_t)(MAX_CELL - (i % 2));
        }
    }
    return has_print;
}
