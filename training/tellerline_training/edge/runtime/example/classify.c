/* SPDX-License-Identifier: Apache-2.0 */
/* classify [-v] [-m BLOB]... FILE...: prints a line for each PGM (for colour, PPM) image of the
 * sensor's size. It uses the models in the BLOB files, or else those that are compiled in. */
#include <ctype.h>
#include <stdio.h>
#include <string.h>

#include "tellerline.h"

#define MAX_MODELS 8
#define SLOT_BYTES (256 * 1024)

static uint8_t image[TL_IMAGE_BYTES];
static uint8_t slots[MAX_MODELS][SLOT_BYTES]; /* On a device, these are areas of flash. */
static tl_model models[MAX_MODELS];
static int model_count;

/* Returns the next number of a header or of a plain file, or -1. */
static long read_number(FILE *file)
{
    int c;
    long value = -1;
    while ((c = fgetc(file)) == '#' || isspace(c))
        for (int is_comment = c == '#'; is_comment && c != '\n' && c != EOF;)
            c = fgetc(file);
    for (; isdigit(c) && value < 100000; c = fgetc(file))
        value = (value < 0 ? 0 : value) * 10 + c - '0';
    return value;
}

/* Reads the file into `image`. Returns NULL, or an error message. */
static const char *read_image(FILE *file)
{
    const int format = fgetc(file) == 'P' ? fgetc(file) - (TL_CHANNELS == 3) : 0;
    if (format != '2' && format != '5')
        return TL_CHANNELS == 3 ? "not a PPM file" : "not a PGM file";
    const long width = read_number(file), height = read_number(file), max_level = read_number(file);
    if (width != TL_WIDTH || height != TL_HEIGHT)
        return "not of the size that the model was exported for";
    if (max_level < 1 || max_level > 255)
        return "not of 8 bits a sample";
    for (long index = 0; index < TL_IMAGE_BYTES; index++) {
        const long level = format == '2' ? read_number(file) : fgetc(file);
        if (level < 0 || level > max_level)
            return "truncated or damaged";
        image[index] = (uint8_t)(level * 255 / max_level);
    }
    return NULL;
}

/* Loads and tests the blob at `path` as the next model. Returns NULL, or an error message. */
static const char *load_model(const char *path)
{
    static const char *const errors[] = {NULL, "not a model", "of an unknown format", "damaged",
                                         "for another sensor"};
    if (model_count == MAX_MODELS)
        return "too many models";
    FILE *file = fopen(path, "rb");
    if (!file)
        return "cannot be opened";
    const size_t size = fread(slots[model_count], 1, SLOT_BYTES, file);
    fclose(file);
    const tl_load_status status = tl_load_model(&models[model_count], slots[model_count], (uint32_t)size);
    if (status != TL_LOADED)
        return errors[status];
    return tl_test_model(&models[model_count++], image) ? "the self-test failed" : NULL;
}

static void print_result(int is_verbose)
{
    const tl_result result = model_count ? tl_classify_models(models, model_count, image) : tl_classify(image);
    if (result.status == TL_ACCEPTED) {
        const tl_design design =
            model_count ? tl_get_design(&models[result.model], result.design) : tl_designs[result.design];
        printf("%s %d", design.name, result.rotation);
    } else {
        printf("refused");
    }
    if (is_verbose)
        printf(" %d %ld %ld", (int)result.status, (long)result.distances[0], (long)result.distances[1]);
    putchar('\n');
}

int main(int argc, char **argv)
{
    const int is_verbose = argc > 1 && strcmp(argv[1], "-v") == 0;
    int status = 0, i = 1 + is_verbose;
    for (; i + 1 < argc && strcmp(argv[i], "-m") == 0; i += 2) {
        const char *error = load_model(argv[i + 1]);
        if (error) {
            fprintf(stderr, "classify: %s: %s\n", argv[i + 1], error);
            return 3;
        }
    }
    if (i == argc) {
        fprintf(stderr, "usage: classify [-v] [-m BLOB]... FILE...\nModel %s (%s), for %d x %d x %d.\n",
                tl_model_version, tl_model_checksum, TL_WIDTH, TL_HEIGHT, TL_CHANNELS);
        return 2;
    }
    if (tl_self_test(image)) {
        fprintf(stderr, "classify: the self-test failed\n");
        return 3;
    }
    for (; i < argc; i++) {
        FILE *file = fopen(argv[i], "rb");
        const char *error = file ? read_image(file) : "cannot be opened";
        if (file)
            fclose(file);
        if (error) {
            /* Print a line for an unreadable file too, so that there is one line for each file. */
            fprintf(stderr, "classify: %s: %s\n", argv[i], error);
            puts("refused");
            status = 1;
        } else {
            print_result(is_verbose);
        }
    }
    return status;
}
