/* SPDX-License-Identifier: Apache-2.0 */
/* The classifier with the exported models compiled in. Firmware that loads its models at run time
 * includes tellerline_runtime.h, and leaves out tellerline.c and tellerline_model.c. */
#ifndef TELLERLINE_H
#define TELLERLINE_H

#include "tellerline_model.h"
#include "tellerline_runtime.h"

#ifdef __cplusplus
extern "C" {
#endif

/* The designs of all the models. These functions' tl_result.design is an index into it. */
extern const tl_design tl_designs[TL_DESIGNS];
extern const char tl_model_version[];
extern const char tl_model_checksum[];
extern const uint8_t *const tl_blobs[TL_MODELS];
extern const uint32_t tl_blob_bytes[TL_MODELS];

/* As tl_classify_models. The blobs' checksums are verified by tl_self_test, not on each call. */
tl_result tl_classify(const uint8_t *image);

/* As tl_classify_models_faces. */
tl_result tl_classify_faces(const uint8_t *face, const uint8_t *other_face);

/* Returns 0 if every blob is intact and passes tl_test_model. */
int tl_self_test(uint8_t *scratch);

#ifdef __cplusplus
}
#endif

#endif
