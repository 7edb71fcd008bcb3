/* SPDX-License-Identifier: Apache-2.0 */
/* The functions of tellerline.h: the runtime, applied to the blobs in tellerline_model.c. */
#include "tellerline.h"
#include "tellerline_stages.h"

static void map_models(tl_model models[TL_MODELS])
{
    for (int32_t i = 0; i < TL_MODELS; i++) {
        (void)tl_map_model(&models[i], tl_blobs[i], tl_blob_bytes[i]);
    }
}

/* Returns `result` with its design as an index into tl_designs. */
static tl_result offset_design(const tl_model *models, tl_result result)
{
    tl_result offset = result;
    for (int32_t i = 0; i < result.model; i++) {
        offset.design += (int)models[i].design_count;
    }
    return offset;
}

tl_result tl_classify(const uint8_t *image)
{
    tl_model models[TL_MODELS];
    map_models(models);
    return offset_design(models, tl_classify_models(models, TL_MODELS, image));
}

tl_result tl_classify_faces(const uint8_t *face, const uint8_t *other_face)
{
    tl_model models[TL_MODELS];
    map_models(models);
    return offset_design(models, tl_classify_models_faces(models, TL_MODELS, face, other_face));
}

int tl_self_test(uint8_t *scratch)
{
    int failure = 0;
    for (int32_t i = 0; (i < TL_MODELS) && (failure == 0); i++) {
        tl_model model;
        (void)tl_load_model(&model, tl_blobs[i], tl_blob_bytes[i]);
        failure = tl_test_model(&model, scratch);
    }
    return failure;
}
