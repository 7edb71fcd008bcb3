/* Prints, for each raw image in images.bin, its result, its instruction count and its stack usage in
 * bytes. The models are the compiled-in ones, or with TL_LOAD_BLOBS those in blobs.bin. */
#include <stdio.h>

#include "board.h"
#include "tellerline.h"

#define MAX_STACK_WORDS 4096
#define STACK_FILL_PATTERN 0xA5A5A5A5u /* Words that no longer hold it have been used. */

static uint8_t image[TL_IMAGE_BYTES];

#ifdef TL_LOAD_BLOBS
#define SLOT_BYTES (128 * 1024)
#define MAX_MODELS 4

static uint8_t slots[MAX_MODELS][SLOT_BYTES];
static tl_model models[MAX_MODELS];
static int32_t model_count;

static int prepare_models(void)
{
    FILE *blobs = fopen("blobs.bin", "rb");
    model_count = blobs ? (int32_t)fread(slots, SLOT_BYTES, MAX_MODELS, blobs) : 0;
    for (int32_t i = 0; i < model_count; i++)
        if (tl_load_model(&models[i], slots[i], SLOT_BYTES) != TL_LOADED || tl_test_model(&models[i], image))
            return 1;
    return !model_count;
}

#define CLASSIFY() tl_classify_models(models, model_count, image)
#else
#define prepare_models() tl_self_test(image)
#define CLASSIFY() tl_classify(image)
#endif

int main(void)
{
    FILE *images = fopen("images.bin", "rb");
    if (!images || prepare_models())
        return 1;
    while (fread(image, sizeof image, 1, images)) {
        volatile uint32_t *stack_pointer;
        __asm__ volatile("mov %0, sp" : "=r"(stack_pointer));
        for (int i = 1; i <= MAX_STACK_WORDS; i++)
            stack_pointer[-i] = STACK_FILL_PATTERN;
        const uint32_t start = read_ticks();
        const tl_result result = CLASSIFY();
        const uint32_t instructions = count_instructions_since(start);
        int word_count = MAX_STACK_WORDS;
        while (stack_pointer[-word_count] == STACK_FILL_PATTERN)
            word_count--;
        printf("%d %d %d %ld %ld %d %lu %d\n", (int)result.status, result.design, result.rotation,
               (long)result.distances[0], (long)result.distances[1], result.model,
               (unsigned long)instructions, 4 * word_count);
    }
    return 0;
}
