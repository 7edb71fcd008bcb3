/* SPDX-License-Identifier: Apache-2.0 */
/* Tellerline's note classifier for validator hardware: C99, integers only, no heap, no library.
 *
 * A model is one currency's blob, such as USD.bin. It is used in place, at any alignment, so it may
 * lie in flash. The functions keep no state, and may be called from several threads or interrupts.
 * An image is TL_HEIGHT rows of TL_WIDTH pixels, each of TL_CHANNELS bytes (grey, or R, G, B). */
#ifndef TELLERLINE_RUNTIME_H
#define TELLERLINE_RUNTIME_H

#include <stdint.h>

#include "tellerline_sensor.h"

#ifdef __cplusplus
extern "C" {
#endif

#define TL_IMAGE_BYTES (TL_WIDTH * TL_HEIGHT * TL_CHANNELS)
#define TL_BLOB_FORMAT 1u

typedef enum {
    TL_ACCEPTED = 0,
    TL_NO_NOTE,        /* No whole note with four straight edges lies on the dark background. */
    TL_NOT_RECOGNISED, /* The note, or a part of it, matches no known design, or it is too worn. */
    TL_FACES_DISAGREE,
    /* One face is accepted, and the model has no design for that note's other side. The other face
     * is printed, and is of no known design. This is as reliable as a result from one face. */
    TL_ONE_FACE_ACCEPTED
} tl_status;

typedef enum {
    TL_LOADED = 0,
    TL_NOT_A_MODEL,    /* The blob does not start like a model, as in erased flash. */
    TL_UNKNOWN_FORMAT, /* It needs another release of this runtime. */
    TL_DAMAGED,        /* It is truncated, fails its CRC-32, or is inconsistent. */
    TL_OTHER_SENSOR    /* It was exported for another size or number of channels. */
} tl_load_status;

typedef struct {
    tl_status status;
    int design;   /* The design's index, or -1 unless a face is accepted. */
    int rotation; /* 0 or 180. */
    /* For diagnostics: the largest excess over its limit of a print score, and of a region's score. */
    int32_t distances[2];
    int model; /* The model's index, or -1 unless a face is accepted. */
} tl_result;

typedef struct {
    const char *name; /* Such as "USD_5_2006_front". */
    uint32_t cents;   /* The value, in hundredths of the currency's unit. */
    uint16_t note;    /* An identifier that the two faces of one note share. */
    uint8_t back;     /* 1 for the back, and 0 for the front. */
    uint8_t has_other_face; /* Whether the model has a design for this note's other side. */
} tl_design;

typedef struct {
    const char *currency; /* Such as "USD". */
    const char *version;  /* The registry's version of the note model, and its SHA-256. */
    const char *checksum;
    int32_t design_count; /* 0 if the blob was refused. Such a model accepts nothing. */
    /* The remaining fields are internal. */
    int32_t method;
    int32_t name_bytes;
    int32_t input_count;
    int32_t unit_count;
    int32_t mode_count;
    const uint8_t *sections[16];
} tl_model;

/* Verifies the blob, of which `capacity` bytes may be read, and makes `model` refer to it.
 * The blob must not change while `model` is in use. */
tl_load_status tl_load_model(tl_model *model, const uint8_t *blob, uint32_t capacity);

/* `index` is from 0 to design_count - 1. For any other, the name is empty and the value 0. */
tl_design tl_get_design(const tl_model *model, int32_t index);

/* Accepts the note in `image` if exactly one of the `model_count` models does. */
tl_result tl_classify_models(const tl_model *models, int32_t model_count, const uint8_t *image);

/* Returns the first face's result, if the second is the other side of the same note. */
tl_result tl_classify_models_faces(const tl_model *models, int32_t model_count, const uint8_t *face,
                                   const uint8_t *other_face);

/* Returns 0 if `model` is loaded and each of its test vectors gives the result that it gave at
 * export. `scratch` is TL_IMAGE_BYTES that it may overwrite, such as the sensor's buffer. */
int tl_test_model(const tl_model *model, uint8_t *scratch);

#ifdef __cplusplus
}
#endif

#endif
