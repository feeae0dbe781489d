/* Starts the Cortex-M55 of Arm's MPS3 AN547 board. Newlib does the rest, with the host's files through semihosting. */
#include <stdint.h>
#include <unistd.h>

extern void _start(void);

static void reset(void) {
    *(volatile uint32_t *)0xE000ED88 |= 0xF << 20; /* CPACR: floats and Helium are off until they are allowed. */
    __asm__("dsb; isb");
    _start();
}

static void fault(void) { _exit(139); }

/* Newlib's own wants the heap below the stack, and here they are in different memories. */
void *_sbrk(int bytes) {
    extern char end;
    static char *top = &end;
    return (top += bytes) - bytes;
}

#define END_OF_DATA_MEMORY 0x20080000

__attribute__((section(".vectors"), used)) static void (*const vectors[])(void) = {
    (void (*)(void))END_OF_DATA_MEMORY, reset, fault, fault};
