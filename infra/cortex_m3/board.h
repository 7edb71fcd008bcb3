#include <stdint.h>

/* Returns the SysTick timer, which counts down. */
uint32_t read_ticks(void);

/* Valid for up to 655,000 instructions, after which the timer wraps. */
uint32_t count_instructions_since(uint32_t start);
