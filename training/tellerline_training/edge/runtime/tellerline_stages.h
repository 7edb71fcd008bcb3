/* SPDX-License-Identifier: Apache-2.0 */
/* The stages of classification, internal to the library. */
#ifndef TELLERLINE_STAGES_H
#define TELLERLINE_STAGES_H

#include <stdbool.h>

#include "tellerline_runtime.h"

#define TL_CELL_ROWS 10
#define TL_CELL_COLUMNS 30
#define TL_CELLS (TL_CELL_ROWS * TL_CELL_COLUMNS)
#define TL_CHROMA_BLOCKS 24
#define TL_CHROMA_FEATURES ((TL_CHANNELS - 1) * TL_CHROMA_BLOCKS)
#define TL_FEATURES (TL_CELLS + TL_CHROMA_FEATURES)
#define TL_HYBRID 0
#define TL_MAX_INPUTS 128 /* The bound on a model's input_count and unit_count. */
#define TL_MAX_MODES 8
#define TL_ZONE_COUNT 9
#define TL_SCORE_COUNT 7
#define TL_VECTOR_COUNT 2
#define TL_VECTOR_WIDTH 40
#define TL_VECTOR_HEIGHT 14
#define TL_VECTOR_BYTES (TL_VECTOR_WIDTH * TL_VECTOR_HEIGHT * TL_CHANNELS)
#define TL_RESULT_FIELD_COUNT 5

/* Indexes into tl_model.sections, in the blob's order. A method's unused sections are empty. */
#define TL_DESIGN_RECORDS 0
#define TL_INPUT_INDEXES 1 /* The perceptron's mask, or the rough observation points. */
#define TL_FIRST_WEIGHTS 2 /* The hidden layer, or the rough templates. */
#define TL_FIRST_BIASES 3
#define TL_POINT_INDEXES 4
#define TL_SECOND_WEIGHTS 5 /* The output layer, or the detailed templates. */
#define TL_SECOND_BIASES 6
#define TL_CORNER_WEIGHTS 7
#define TL_CORNER_BIASES 8
#define TL_CORNER_MODES 9
#define TL_MEANS 10
#define TL_REGION_WEIGHTS 11
#define TL_REGION_LIMITS 12
#define TL_FEATURE_ZONES 13
#define TL_TEST_VECTORS 14
#define TL_EXPECTED_RESULTS 15
#define TL_SECTION_COUNT 16

/* A compile-time assertion: in C99, the right shift of a negative value is implementation-defined. */
typedef char tl_assert_arithmetic_right_shift[((-5 >> 1) == -3) ? 1 : -1];

/* These unroll a hot loop under GCC. The factor should divide its iteration count. */
#if defined(__GNUC__) && (__GNUC__ >= 8)
#define TL_UNROLL_4 _Pragma("GCC unroll 4")
#define TL_UNROLL_10 _Pragma("GCC unroll 10")
#else
#define TL_UNROLL_4
#define TL_UNROLL_10
#endif

typedef struct {
    int32_t x; /* In 1/256 of a pixel. */
    int32_t y;
} tl_point;

/* As tl_load_model, but it trusts the blob's contents: it checks only the header and the size. */
tl_load_status tl_map_model(tl_model *model, const uint8_t *blob, uint32_t capacity);

/* Finds the corners, clockwise from the top left. Returns false if there is no whole note. */
bool tl_find_corners(const uint8_t *image, tl_point corners[4]);

/* Computes the TL_FEATURES features of the note within `corners`. Returns whether it has print. */
bool tl_sample_face(const uint8_t *image, const tl_point corners[4], int8_t *features);

/* These two return the class: twice the design, plus one if it is upside down. */
int32_t tl_predict_hybrid(const tl_model *model, const int8_t *features);
int32_t tl_predict_hierarchical(const tl_model *model, const int8_t *features);

/* Aligns the note with the design of `class_index`, and verifies each region.
 * `features` are those within `corners`. */
tl_result tl_verify_note(const tl_model *model, int32_t class_index, const uint8_t *image,
                         const tl_point corners[4], const int8_t *features);

static inline int32_t tl_clamp(int32_t value, int32_t low, int32_t high)
{
    return (value < low) ? low : ((value > high) ? high : value);
}

static inline int32_t tl_min(int32_t a, int32_t b)
{
    return (a < b) ? a : b;
}

static inline int32_t tl_abs(int32_t value)
{
    return (value < 0) ? -value : value;
}

/* A blob's integers are little-endian, and are read by bytes so that it needs no alignment. */
static inline uint32_t tl_read_u32(const uint8_t *values, int32_t index)
{
    const uint8_t *bytes = &values[4 * index];
    return (uint32_t)bytes[0] | ((uint32_t)bytes[1] << 8) | ((uint32_t)bytes[2] << 16)
           | ((uint32_t)bytes[3] << 24);
}

static inline int32_t tl_read_i32(const uint8_t *values, int32_t index)
{
    return (int32_t)tl_read_u32(values, index);
}

static inline int32_t tl_read_i16(const uint8_t *values, int32_t index)
{
    const uint8_t *bytes = &values[2 * index];
    return (int32_t)bytes[0] + (256 * (int32_t)(int8_t)bytes[1]);
}

static inline const int8_t *tl_get_signed_section(const tl_model *model, int32_t section)
{
    return (const int8_t *)model->sections[section];
}

static inline tl_result tl_make_rejection(tl_status status)
{
    tl_result result;
    result.status = status;
    result.design = -1;
    result.rotation = 0;
    result.distances[0] = 0;
    result.distances[1] = 0;
    result.model = -1;
    return result;
}

#endif
