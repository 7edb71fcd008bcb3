/* SPDX-License-Identifier: Apache-2.0 */
/* Checks the arithmetic on this processor and compiler against a model's test vectors. */
#include "tellerline_stages.h"

#define LEFT_MARGIN (TL_WIDTH / 24)
#define NOTE_WIDTH (TL_WIDTH - (2 * LEFT_MARGIN))
#define NOTE_HEIGHT ((TL_HEIGHT * 7) / 8)

/* Draws the thumbnail `vector` as a skewed note on a dark background. Storing a whole image
 * would take too much flash. */
static void draw_test_vector(const uint8_t *vector, uint8_t *image)
{
    for (int32_t y = 0; y < TL_HEIGHT; y++) {
        for (int32_t x = 0; x < TL_WIDTH; x++) {
            const int32_t u = x - LEFT_MARGIN;
            const int32_t v = y - (TL_HEIGHT / 24) - ((x * TL_HEIGHT) / (24 * TL_WIDTH));
            const bool is_inside = (u >= 0) && (u < NOTE_WIDTH) && (v >= 0) && (v < NOTE_HEIGHT);
            const int32_t index =
                (((v * TL_VECTOR_HEIGHT) / NOTE_HEIGHT) * TL_VECTOR_WIDTH) + ((u * TL_VECTOR_WIDTH) / NOTE_WIDTH);
            for (int32_t channel = 0; channel < TL_CHANNELS; channel++) {
                image[(((y * TL_WIDTH) + x) * TL_CHANNELS) + channel] =
                    is_inside ? vector[(index * TL_CHANNELS) + channel] : (uint8_t)8u;
            }
        }
    }
}

int tl_test_model(const tl_model *model, uint8_t *scratch)
{
    int failure = (model->design_count > 0) ? 0 : 1;
    for (int32_t vector = 0; (vector < TL_VECTOR_COUNT) && (failure == 0); vector++) {
        draw_test_vector(&model->sections[TL_TEST_VECTORS][vector * TL_VECTOR_BYTES], scratch);
        const tl_result result = tl_classify_models(model, 1, scratch);
        const int32_t actual[TL_RESULT_FIELD_COUNT] = {(int32_t)result.status, result.design, result.rotation,
                                                    result.distances[0], result.distances[1]};
        for (int32_t i = 0; i < TL_RESULT_FIELD_COUNT; i++) {
            if (actual[i] != tl_read_i32(model->sections[TL_EXPECTED_RESULTS], (vector * TL_RESULT_FIELD_COUNT) + i)) {
                failure = 2 + (int)vector;
            }
        }
    }
    return failure;
}
