/* Starts a Cortex-M3 under QEMU, and counts its instructions. */
#include "board.h"

#include <stdlib.h>

#define SYSTICK ((volatile uint32_t *)0xE000E010)

extern uint32_t stack_top;
int main(void);
void initialise_monitor_handles(void);

/* QEMU loads .data and clears .bss. The SysTick registers are control, reload and current value. */
static void handle_reset(void)
{
    initialise_monitor_handles();
    SYSTICK[1] = 0xFFFFFF;
    SYSTICK[0] = 5;
    exit(main());
}

static void handle_fault(void)
{
    _Exit(70);
}

void _fini(void) {}

__attribute__((section(".vectors"), used)) static const struct {
    uint32_t *stack;
    void (*handlers[3])(void);
} vectors = {&stack_top, {handle_reset, handle_fault, handle_fault}};

uint32_t read_ticks(void)
{
    return SYSTICK[2];
}

/* With `-icount shift=10` an instruction takes 1,024 ns, and the timer runs at 25 MHz. */
uint32_t count_instructions_since(uint32_t start)
{
    return ((start - read_ticks()) & 0xFFFFFF) * 10 / 256;
}
