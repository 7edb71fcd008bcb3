/* SPDX-License-Identifier: Apache-2.0 */
/* Classifies one face, or both, with any number of models. */
#include "tellerline_stages.h"

static tl_result classify_features(const tl_model *model, const uint8_t *image, const tl_point corners[4],
                                   const int8_t *features)
{
    const int32_t class_index = (model->method == TL_HYBRID) ? tl_predict_hybrid(model, features)
                                                             : tl_predict_hierarchical(model, features);
    return tl_verify_note(model, class_index, image, corners, features);
}

tl_result tl_classify_models(const tl_model *models, int32_t model_count, const uint8_t *image)
{
    tl_result best = tl_make_rejection(TL_NO_NOTE);
    tl_point corners[4];
    if (tl_find_corners(image, corners)) {
        int8_t features[TL_FEATURES];
        int32_t accepted_count = 0;
        (void)tl_sample_face(image, corners, features);
        for (int32_t i = 0; i < model_count; i++) {
            if (models[i].design_count > 0) {
                const tl_result result = classify_features(&models[i], image, corners, features);
                const bool is_closest_rejection =
                    (best.status == TL_NO_NOTE) || (result.distances[0] < best.distances[0]);
                if (result.status == TL_ACCEPTED) {
                    accepted_count++;
                    best = result;
                    best.model = (int)i;
                }
                if ((accepted_count == 0) && is_closest_rejection) {
                    best = result;
                }
            }
        }
        if ((accepted_count > 1) || (best.status == TL_NO_NOTE)) {
            best = tl_make_rejection(TL_NOT_RECOGNISED);
        }
    }
    return best;
}

/* Returns whether two accepted faces are one note's. If the model lacks a series' other side,
 * that side of any series of the same value is accepted, since the two may share the artwork. */
static bool are_faces_of_one_note(const tl_model *models, tl_result first, tl_result second)
{
    const tl_design a = tl_get_design(&models[first.model], first.design);
    const tl_design b = tl_get_design(&models[second.model], second.design);
    const bool is_one_sided = (a.has_other_face == 0u) || (b.has_other_face == 0u);
    return (first.model == second.model) && (a.back != b.back)
           && ((a.note == b.note) || (is_one_sided && (a.cents == b.cents)));
}

/* Returns whether `image` shows a whole note that is not blank. Its edges are left out. */
static bool is_printed(const uint8_t *image)
{
    tl_point corners[4];
    bool has_print = false;
    if (tl_find_corners(image, corners)) {
        tl_point inner[4];
        int8_t features[TL_FEATURES];
        for (int32_t i = 0; i < 4; i++) {
            inner[i].x = ((7 * corners[i].x) + corners[(i + 2) % 4].x) / 8;
            inner[i].y = ((7 * corners[i].y) + corners[(i + 2) % 4].y) / 8;
        }
        has_print = tl_sample_face(image, inner, features);
    }
    return has_print;
}

/* Returns the result of a note with one `accepted` face, and one that was rejected for `status`. */
static tl_result combine_with_rejection(const tl_model *models, tl_result accepted, tl_status status,
                                        const uint8_t *rejected_face)
{
    const tl_design design = tl_get_design(&models[accepted.model], accepted.design);
    tl_result result = tl_make_rejection(status);
    if (design.has_other_face == 0u) {
        if (is_printed(rejected_face)) {
            result = accepted;
            result.status = TL_ONE_FACE_ACCEPTED;
        }
    }
    return result;
}

tl_result tl_classify_models_faces(const tl_model *models, int32_t model_count, const uint8_t *face,
                                   const uint8_t *other_face)
{
    const tl_result first = tl_classify_models(models, model_count, face);
    const tl_result second = tl_classify_models(models, model_count, other_face);
    tl_result result;
    if ((first.status == TL_ACCEPTED) && (second.status == TL_ACCEPTED)) {
        result = are_faces_of_one_note(models, first, second) ? first : tl_make_rejection(TL_FACES_DISAGREE);
    } else if (first.status == TL_ACCEPTED) {
        result = combine_with_rejection(models, first, second.status, other_face);
    } else if (second.status == TL_ACCEPTED) {
        result = combine_with_rejection(models, second, first.status, face);
    } else {
        result = first;
    }
    return result;
}
