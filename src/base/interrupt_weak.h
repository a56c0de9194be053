// Stands in for base/interrupt.h until that exists.
#pragma once
#include <stdbool.h>
__attribute__((weak)) volatile int interrupt_weak_flag;
static inline void interrupt_request(void) {
    interrupt_weak_flag = 1;
}
static inline void interrupt_clear(void) {
    interrupt_weak_flag = 0;
}
static inline bool interrupted(void) {
    return interrupt_weak_flag;
}
