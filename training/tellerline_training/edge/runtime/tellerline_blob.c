/* SPDX-License-Identifier: Apache-2.0 */
/* Verifies a model's blob, and locates its sections. */
#include "tellerline_stages.h"

#define MAGIC 0x4D4E4C54u /* "TLNM" */
/* Byte offsets. The header starts with the magic, the format, the size and the CRC-32. */
#define CHECKED_START 16
#define CURRENCY_START 34
#define VERSION_START 38
#define CHECKSUM_START 54
#define HEADER_BYTES 119
#define DESIGN_NAME_START 8
#define MAX_DESIGNS 4096

/* Returns zlib's CRC-32 of the bytes from `start` up to `end`. */
static uint32_t compute_crc32(const uint8_t *bytes, uint32_t start, uint32_t end)
{
    uint32_t crc = 0xFFFFFFFFu;
    for (uint32_t i = start; i < end; i++) {
        crc ^= (uint32_t)bytes[i];
        for (int32_t bit = 0; bit < 8; bit++) {
            crc = (crc >> 1) ^ (0xEDB88320u * (crc & 1u));
        }
    }
    return ~crc;
}

static bool is_count_valid(int32_t count, int32_t max_count, int32_t multiple)
{
    return (count > 0) && (count <= max_count) && ((count % multiple) == 0);
}

static bool has_valid_counts(const tl_model *model)
{
    return (model->method >= 0) && (model->method <= 1)
           && is_count_valid(model->design_count, MAX_DESIGNS, 1)
           && is_count_valid(model->name_bytes, 256, 1)
           && is_count_valid(model->input_count, TL_MAX_INPUTS, 4)
           && is_count_valid(model->unit_count, TL_MAX_INPUTS, 4)
           && is_count_valid(model->mode_count, TL_MAX_MODES, 2);
}

/* Sets the sections' addresses. Returns whether they fill the blob's `size` exactly. */
static bool locate_sections(tl_model *model, const uint8_t *blob, uint32_t size)
{
    const int32_t designs = model->design_count;
    const bool is_hybrid = (model->method == TL_HYBRID);
    int32_t lengths[TL_SECTION_COUNT];
    lengths[TL_DESIGN_RECORDS] = designs * (DESIGN_NAME_START + model->name_bytes);
    lengths[TL_INPUT_INDEXES] = 2 * model->input_count;
    lengths[TL_FIRST_WEIGHTS] = model->input_count * (is_hybrid ? model->unit_count : (2 * designs));
    lengths[TL_FIRST_BIASES] = is_hybrid ? (4 * model->unit_count) : 0;
    lengths[TL_POINT_INDEXES] = is_hybrid ? 0 : (2 * model->unit_count);
    lengths[TL_SECOND_WEIGHTS] = 2 * designs * model->unit_count;
    lengths[TL_SECOND_BIASES] = is_hybrid ? (8 * designs) : 0;
    lengths[TL_CORNER_WEIGHTS] = designs * (model->mode_count / 2) * TL_CELLS;
    lengths[TL_CORNER_BIASES] = 4 * designs * model->mode_count;
    lengths[TL_CORNER_MODES] = 16 * designs * model->mode_count;
    lengths[TL_MEANS] = designs * TL_FEATURES;
    lengths[TL_REGION_WEIGHTS] = designs * TL_FEATURES;
    lengths[TL_REGION_LIMITS] = 4 * designs * TL_SCORE_COUNT;
    lengths[TL_FEATURE_ZONES] = TL_FEATURES;
    lengths[TL_TEST_VECTORS] = TL_VECTOR_COUNT * TL_VECTOR_BYTES;
    lengths[TL_EXPECTED_RESULTS] = 4 * TL_VECTOR_COUNT * TL_RESULT_FIELD_COUNT;
    uint32_t offset = HEADER_BYTES;
    for (int32_t section = 0; (section < TL_SECTION_COUNT) && (offset <= size); section++) {
        model->sections[section] = &blob[offset];
        offset += (uint32_t)lengths[section];
    }
    return offset == size;
}

static tl_load_status parse_header(tl_model *model, const uint8_t *blob)
{
    const uint8_t *numbers = &blob[CHECKED_START];
    tl_load_status status = TL_OTHER_SENSOR;
    if ((tl_read_i16(numbers, 0) == TL_WIDTH) && (tl_read_i16(numbers, 1) == TL_HEIGHT)
        && (tl_read_i16(numbers, 2) == TL_CHANNELS)) {
        model->method = tl_read_i16(numbers, 3);
        model->design_count = tl_read_i16(numbers, 4);
        model->name_bytes = tl_read_i16(numbers, 5);
        model->input_count = tl_read_i16(numbers, 6);
        model->unit_count = tl_read_i16(numbers, 7);
        model->mode_count = tl_read_i16(numbers, 8);
        model->currency = (const char *)&blob[CURRENCY_START];
        model->version = (const char *)&blob[VERSION_START];
        model->checksum = (const char *)&blob[CHECKSUM_START];
        status = TL_DAMAGED;
        if (has_valid_counts(model)) {
            status = locate_sections(model, blob, tl_read_u32(blob, 2)) ? TL_LOADED : TL_DAMAGED;
        }
    }
    return status;
}

/* Checks the first three words, after which the blob's stated size may be read. */
static tl_load_status check_preamble(const uint8_t *blob, uint32_t capacity)
{
    tl_load_status status;
    if ((capacity < (uint32_t)CHECKED_START) || (tl_read_u32(blob, 0) != MAGIC)) {
        status = TL_NOT_A_MODEL;
    } else if (tl_read_u32(blob, 1) != TL_BLOB_FORMAT) {
        status = TL_UNKNOWN_FORMAT;
    } else if ((tl_read_u32(blob, 2) > capacity) || (tl_read_u32(blob, 2) < (uint32_t)HEADER_BYTES)) {
        status = TL_DAMAGED;
    } else {
        status = TL_LOADED;
    }
    return status;
}

static void clear_model(tl_model *model)
{
    model->currency = "";
    model->version = "";
    model->checksum = "";
    model->design_count = 0;
}

tl_load_status tl_map_model(tl_model *model, const uint8_t *blob, uint32_t capacity)
{
    tl_load_status status = check_preamble(blob, capacity);
    if (status == TL_LOADED) {
        status = parse_header(model, blob);
    }
    if (status != TL_LOADED) {
        clear_model(model);
    }
    return status;
}

static bool are_indexes_below(const uint8_t *indexes, int32_t count, int32_t bound)
{
    bool is_valid = true;
    for (int32_t i = 0; i < count; i++) {
        const int32_t index = tl_read_i16(indexes, i);
        is_valid = is_valid && (index >= 0) && (index < bound);
    }
    return is_valid;
}

/* Returns whether every index is in range, and every string ends within its field. */
static bool has_valid_contents(const tl_model *model, const uint8_t *blob)
{
    const bool is_hybrid = (model->method == TL_HYBRID);
    const int32_t record_bytes = DESIGN_NAME_START + model->name_bytes;
    const int32_t input_bound = (is_hybrid ? (TL_CELLS / 4) : TL_CELLS) + TL_CHROMA_FEATURES;
    const bool are_inputs_valid =
        are_indexes_below(model->sections[TL_INPUT_INDEXES], model->input_count, input_bound);
    const bool are_points_valid =
        are_indexes_below(model->sections[TL_POINT_INDEXES], is_hybrid ? 0 : model->unit_count, TL_FEATURES);
    bool is_valid = are_inputs_valid && are_points_valid && (blob[VERSION_START - 1] == 0u)
                    && (blob[CHECKSUM_START - 1] == 0u) && (blob[HEADER_BYTES - 1] == 0u);
    for (int32_t i = 0; i < TL_FEATURES; i++) {
        is_valid = is_valid && (model->sections[TL_FEATURE_ZONES][i] < (uint8_t)TL_ZONE_COUNT);
    }
    for (int32_t i = 1; i <= model->design_count; i++) {
        is_valid = is_valid && (model->sections[TL_DESIGN_RECORDS][(i * record_bytes) - 1] == 0u);
    }
    return is_valid;
}

tl_load_status tl_load_model(tl_model *model, const uint8_t *blob, uint32_t capacity)
{
    tl_load_status status = check_preamble(blob, capacity);
    if (status == TL_LOADED) {
        const uint32_t crc = compute_crc32(blob, CHECKED_START, tl_read_u32(blob, 2));
        status = (crc == tl_read_u32(blob, 3)) ? tl_map_model(model, blob, capacity) : TL_DAMAGED;
    }
    if (status == TL_LOADED) {
        status = has_valid_contents(model, blob) ? TL_LOADED : TL_DAMAGED;
    }
    if (status != TL_LOADED) {
        clear_model(model);
    }
    return status;
}

tl_design tl_get_design(const tl_model *model, int32_t index)
{
    tl_design design;
    design.name = "";
    design.cents = 0u;
    design.note = 0u;
    design.back = 0u;
    design.has_other_face = 0u;
    if ((index >= 0) && (index < model->design_count)) {
        const uint8_t *record =
            &model->sections[TL_DESIGN_RECORDS][index * (DESIGN_NAME_START + model->name_bytes)];
        design.name = (const char *)&record[DESIGN_NAME_START];
        design.cents = tl_read_u32(record, 0);
        design.note = (uint16_t)tl_read_i16(record, 2);
        design.back = record[6];
        design.has_other_face = record[7];
    }
    return design;
}
