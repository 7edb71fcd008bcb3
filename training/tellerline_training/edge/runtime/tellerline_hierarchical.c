/* SPDX-License-Identifier: Apache-2.0 */
/* The rough and the detailed stage of the hierarchical classifier (Kagehiro et al., 2005). */
#include "tellerline_stages.h"

#define CANDIDATE_COUNT 4

/* Returns the squared distance, or stops early at `cutoff`. `count` is a multiple of four. */
static int32_t compute_distance(const int8_t *a, const int8_t *b, int32_t count, int32_t cutoff)
{
    int32_t sum = 0;
    for (int32_t i = 0; (i < count) && (sum < cutoff); i += 4) {
        const int32_t p = (int32_t)a[i] - b[i];
        const int32_t q = (int32_t)a[i + 1] - b[i + 1];
        const int32_t r = (int32_t)a[i + 2] - b[i + 2];
        const int32_t s = (int32_t)a[i + 3] - b[i + 3];
        sum += (p * p) + (q * q) + (r * r) + (s * s);
    }
    return sum;
}

static void gather_points(const int8_t *features, const uint8_t *points, int32_t count, int8_t *observed)
{
    for (int32_t i = 0; i < count; i++) {
        observed[i] = features[tl_read_i16(points, i)];
    }
}

/* Finds the classes that are nearest at the rough points, in order. Returns their number. */
static int32_t find_candidates(const tl_model *model, const int8_t *observed, int32_t candidates[CANDIDATE_COUNT])
{
    const int8_t *templates = tl_get_signed_section(model, TL_FIRST_WEIGHTS);
    int32_t distances[CANDIDATE_COUNT];
    int32_t count = 0;
    for (int32_t class_index = 0; class_index < (2 * model->design_count); class_index++) {
        const int32_t cutoff = (count < CANDIDATE_COUNT) ? INT32_MAX : distances[CANDIDATE_COUNT - 1];
        const int32_t distance =
            compute_distance(observed, &templates[class_index * model->input_count], model->input_count, cutoff);
        if (distance < cutoff) {
            count = tl_clamp(count + 1, 0, CANDIDATE_COUNT);
            int32_t rank = count - 1;
            while ((rank > 0) && (distances[rank - 1] > distance)) {
                distances[rank] = distances[rank - 1];
                candidates[rank] = candidates[rank - 1];
                rank--;
            }
            distances[rank] = distance;
            candidates[rank] = class_index;
        }
    }
    return count;
}

int32_t tl_predict_hierarchical(const tl_model *model, const int8_t *features)
{
    const int8_t *templates = tl_get_signed_section(model, TL_SECOND_WEIGHTS);
    int32_t candidates[CANDIDATE_COUNT];
    int8_t observed[TL_MAX_INPUTS];
    gather_points(features, model->sections[TL_INPUT_INDEXES], model->input_count, observed);
    const int32_t count = find_candidates(model, observed, candidates);
    gather_points(features, model->sections[TL_POINT_INDEXES], model->unit_count, observed);
    int32_t best_class = 0;
    int32_t min_distance = INT32_MAX;
    for (int32_t i = 0; i < count; i++) {
        const int32_t distance =
            compute_distance(observed, &templates[candidates[i] * model->unit_count], model->unit_count, min_distance);
        if (distance < min_distance) {
            min_distance = distance;
            best_class = candidates[i];
        }
    }
    return best_class;
}
