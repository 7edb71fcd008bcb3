/* SPDX-License-Identifier: Apache-2.0 */
/* Aligns a note with a design, and verifies each region of it. */
#include "tellerline_stages.h"

#define ALIGNMENT_ITERATIONS 2
#define PRINT_SCORE_COUNT 2
#define MAX_PROJECTION 32767
#define MAX_OFFSET 512
#define MAX_DEVIATION 576
#define MAX_PRINT_WEIGHT 288

static void reverse_values(int8_t *values, int32_t count)
{
    const int32_t pair_count = count / 2;
    TL_UNROLL_10
    for (int32_t i = 0; i < pair_count; i++) {
        const int8_t value = values[i];
        values[i] = values[count - 1 - i];
        values[count - 1 - i] = value;
    }
}

/* Rotates the features by 180 degrees, which reverses the cells and each plane of chroma. */
static void rotate_features(int8_t *features)
{
    reverse_values(features, TL_CELLS);
#if TL_CHANNELS == 3
    reverse_values(&features[TL_CELLS], TL_CHROMA_BLOCKS);
    reverse_values(&features[TL_CELLS + TL_CHROMA_BLOCKS], TL_CHROMA_BLOCKS);
#endif
}

/* Projects the upright `cells` on the design's modes. A byte holds the weights of two modes: 16
 * times the first, plus the second, plus 8. */
static void project_cells(const tl_model *model, int32_t design, const int8_t *cells, int32_t *projections)
{
    int32_t cell_sum = 0;
    TL_UNROLL_10
    for (int32_t i = 0; i < TL_CELLS; i++) {
        cell_sum += cells[i];
    }
    for (int32_t mode = 0; mode < model->mode_count; mode += 2) {
        const int32_t row = (design * model->mode_count) + mode;
        const int8_t *pairs = &tl_get_signed_section(model, TL_CORNER_WEIGHTS)[(row / 2) * TL_CELLS];
        int32_t first = 0;
        int32_t packed = 0;
        TL_UNROLL_10
        for (int32_t i = 0; i < TL_CELLS; i++) {
            const int32_t cell = cells[i];
            const int32_t pair = pairs[i];
            first += (pair >> 4) * cell;
            packed += pair * cell;
        }
        const int32_t second = packed - (16 * first) - (8 * cell_sum);
        const uint8_t *biases = model->sections[TL_CORNER_BIASES];
        projections[mode] = tl_clamp(first + tl_read_i32(biases, row), -MAX_PROJECTION, MAX_PROJECTION);
        projections[mode + 1] = tl_clamp(second + tl_read_i32(biases, row + 1), -MAX_PROJECTION, MAX_PROJECTION);
    }
}

/* Returns the offset of a corner's `coordinate`, from 0 to 7, in 1/4096 of the note's width or height. */
static int32_t compute_offset(const tl_model *model, int32_t design, int32_t coordinate, const int32_t *projections)
{
    const int32_t start = ((8 * design) + coordinate) * model->mode_count;
    int32_t sum = 0;
    for (int32_t mode = 0; mode < model->mode_count; mode++) {
        sum += projections[mode] * tl_read_i16(model->sections[TL_CORNER_MODES], start + mode);
    }
    return tl_clamp(sum >> 10, -MAX_OFFSET, MAX_OFFSET);
}

/* Moves `corners` towards those of the design, given the `upright` features within them. */
static void correct_corners(const tl_model *model, int32_t class_index, const int8_t *upright, tl_point corners[4])
{
    const int32_t design = class_index / 2;
    const int32_t half_turns = class_index % 2;
    const int32_t sign = 1 - (2 * half_turns);
    int32_t projections[TL_MAX_MODES];
    project_cells(model, design, upright, projections);
    for (int32_t corner = 0; corner < 4; corner++) {
        const int32_t upright_corner = (corner + (2 * half_turns)) % 4;
        const int32_t x = sign * compute_offset(model, design, 2 * upright_corner, projections);
        const int32_t y = sign * compute_offset(model, design, (2 * upright_corner) + 1, projections);
        /* A note's nominal size is 29/32 of the frame's. */
        corners[corner].x += (x * ((TL_WIDTH * 29) / 32)) >> 4;
        corners[corner].y += (y * ((TL_HEIGHT * 29) / 32)) >> 4;
    }
}

/* Computes the distance, the missing print, and the discriminants of the left, right, top and bottom
 * halves and of the whole note. A byte of weights holds 16 times the discriminant's weight, plus
 * the gain. */
static void compute_scores(const tl_model *model, int32_t design, const int8_t *upright, int32_t *scores)
{
    const int8_t *means = &tl_get_signed_section(model, TL_MEANS)[design * TL_FEATURES];
    const int8_t *weights = &tl_get_signed_section(model, TL_REGION_WEIGHTS)[design * TL_FEATURES];
    const uint8_t *zones = model->sections[TL_FEATURE_ZONES];
    int32_t sums[TL_ZONE_COUNT];
    int32_t distance = 0;
    int32_t missing_print = 0;
    for (int32_t zone = 0; zone < TL_ZONE_COUNT; zone++) {
        sums[zone] = 0;
    }
    TL_UNROLL_4
    for (int32_t i = 0; i < TL_FEATURES; i++) {
        const int32_t mean = means[i];
        const int32_t difference = upright[i] - mean;
        const int32_t discriminant_weight = (int32_t)weights[i] >> 4;
        const int32_t gain = weights[i] - (16 * discriminant_weight);
        const int32_t deviation = tl_min(tl_abs(difference) * gain, MAX_DEVIATION);
        distance += deviation * deviation;
        if ((difference * mean) < 0) {
            missing_print += ((deviation * deviation) >> 7) * tl_min(tl_abs(mean) * gain, MAX_PRINT_WEIGHT);
        }
        sums[zones[i]] += difference * discriminant_weight;
    }
    scores[0] = distance;
    scores[1] = missing_print;
    scores[2] = sums[0] + sums[3] + sums[6];
    scores[3] = sums[2] + sums[5] + sums[8];
    scores[4] = sums[0] + sums[1] + sums[2];
    scores[5] = sums[6] + sums[7] + sums[8];
    scores[6] = scores[2] + scores[3] + sums[1] + sums[4] + sums[7];
}

tl_result tl_verify_note(const tl_model *model, int32_t class_index, const uint8_t *image,
                         const tl_point corners[4], const int8_t *features)
{
    const int32_t design = class_index / 2;
    tl_point aligned[4];
    int8_t upright[TL_FEATURES];
    int32_t scores[TL_SCORE_COUNT];
    const int32_t step = 1 - (2 * (class_index % 2));
    const int32_t start = (step > 0) ? 0 : (TL_CELLS - 1);
    for (int32_t corner = 0; corner < 4; corner++) {
        aligned[corner] = corners[corner];
    }
    TL_UNROLL_10
    for (int32_t i = 0; i < TL_CELLS; i++) {
        upright[i] = features[start + (step * i)];
    }
    for (int32_t iteration = 0; iteration < ALIGNMENT_ITERATIONS; iteration++) {
        correct_corners(model, class_index, upright, aligned);
        (void)tl_sample_face(image, aligned, upright);
        if (step < 0) {
            rotate_features(upright);
        }
    }
    compute_scores(model, design, upright, scores);
    tl_result result = tl_make_rejection(TL_NOT_RECOGNISED);
    result.distances[0] = INT32_MIN;
    result.distances[1] = INT32_MIN;
    for (int32_t i = 0; i < TL_SCORE_COUNT; i++) {
        const int32_t excess = scores[i] - tl_read_i32(model->sections[TL_REGION_LIMITS], (design * TL_SCORE_COUNT) + i);
        int32_t *max_excess = &result.distances[(i < PRINT_SCORE_COUNT) ? 0 : 1];
        *max_excess = (excess > *max_excess) ? excess : *max_excess;
    }
    if ((result.distances[0] <= 0) && (result.distances[1] <= 0)) {
        result.status = TL_ACCEPTED;
        result.design = (int)design;
        result.rotation = 180 * (int)(class_index % 2);
    }
    return result;
}
