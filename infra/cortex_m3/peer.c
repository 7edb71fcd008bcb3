/* Prints, for each row of floats in inputs.bin, the class from emlearn's network and its instruction count. */
#include <stdio.h>

#include "board.h"
#include "peer.h"

int main(void)
{
    static float inputs[INPUTS];
    FILE *rows = fopen("inputs.bin", "rb");
    while (rows && fread(inputs, sizeof inputs, 1, rows)) {
        const uint32_t start = read_ticks();
        const int32_t class_index = peer_predict(inputs, INPUTS);
        const uint32_t instruction_count = count_instructions_since(start);
        printf("%ld %lu\n", (long)class_index, (unsigned long)instruction_count);
    }
    return !rows;
}
