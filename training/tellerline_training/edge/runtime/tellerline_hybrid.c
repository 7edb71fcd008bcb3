/* SPDX-License-Identifier: Apache-2.0 */
/* The perceptron of the hybrid network (Tanaka et al., 1998), on masked block means. */
#include "tellerline_stages.h"

#define BLOCK_COUNT (TL_CELLS / 4)
#define BLOCK_COLUMNS (TL_CELL_COLUMNS / 2)

/* Computes the outputs of the units `unit` and `unit` + 1, together so that an input is loaded half
 * as often. */
static void compute_unit_pair(const int8_t *weights, const uint8_t *biases, int32_t unit, const int16_t *inputs,
                              int32_t count, int32_t sums[2])
{
    const int8_t *a = &weights[unit * count];
    const int8_t *b = &a[count];
    int32_t first = tl_read_i32(biases, unit);
    int32_t second = tl_read_i32(biases, unit + 1);
    for (int32_t i = 0; i < count; i += 4) {
        const int16_t *x = &inputs[i];
        first += (a[i] * x[0]) + (a[i + 1] * x[1]) + (a[i + 2] * x[2]) + (a[i + 3] * x[3]);
        second += (b[i] * x[0]) + (b[i + 1] * x[1]) + (b[i + 2] * x[2]) + (b[i + 3] * x[3]);
    }
    sums[0] = first;
    sums[1] = second;
}

/* Returns the mean of a block's 2 x 2 cells, or the chroma feature that follows the blocks. */
static int16_t average_block(const int8_t *features, int32_t block)
{
    int32_t mean;
    if (block < BLOCK_COUNT) {
        const int8_t *cell = &features[2 * (((block / BLOCK_COLUMNS) * TL_CELL_COLUMNS) + (block % BLOCK_COLUMNS))];
        mean = ((int32_t)cell[0] + cell[1] + cell[TL_CELL_COLUMNS] + cell[TL_CELL_COLUMNS + 1]) >> 2;
    } else {
        mean = features[(TL_CELLS + block) - BLOCK_COUNT];
    }
    return (int16_t)mean;
}

int32_t tl_predict_hybrid(const tl_model *model, const int8_t *features)
{
    int16_t inputs[TL_MAX_INPUTS];
    int16_t hidden[TL_MAX_INPUTS];
    int32_t sums[2];
    for (int32_t i = 0; i < model->input_count; i++) {
        inputs[i] = average_block(features, tl_read_i16(model->sections[TL_INPUT_INDEXES], i));
    }
    for (int32_t unit = 0; unit < model->unit_count; unit += 2) {
        compute_unit_pair(tl_get_signed_section(model, TL_FIRST_WEIGHTS), model->sections[TL_FIRST_BIASES], unit,
                          inputs, model->input_count, sums);
        hidden[unit] = (int16_t)tl_clamp(sums[0] >> 7, 0, INT16_MAX);
        hidden[unit + 1] = (int16_t)tl_clamp(sums[1] >> 7, 0, INT16_MAX);
    }
    int32_t best_class = 0;
    int32_t max_score = INT32_MIN;
    for (int32_t design = 0; design < model->design_count; design++) {
        compute_unit_pair(tl_get_signed_section(model, TL_SECOND_WEIGHTS), model->sections[TL_SECOND_BIASES],
                          2 * design, hidden, model->unit_count, sums);
        const int32_t half_turns = (sums[1] > sums[0]) ? 1 : 0;
        if (sums[half_turns] > max_score) {
            max_score = sums[half_turns];
            best_class = (2 * design) + half_turns;
        }
    }
    return best_class;
}
