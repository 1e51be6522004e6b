#include "allocations.hpp"

#include <atomic>
#include <cstddef>

// The linker's --wrap sends this program's own calls here: Eigen's malloc, and operator new in
// its plain and aligned forms.

namespace {
std::atomic<long> count = 0;
}

long allocations() { return count; }

extern "C" {
void* __real_malloc(std::size_t);
void* __real__Znwm(std::size_t);
void* __real__ZnwmSt11align_val_t(std::size_t, std::size_t);

void* __wrap_malloc(std::size_t bytes) { return ++count, __real_malloc(bytes); }
void* __wrap__Znwm(std::size_t bytes) { return ++count, __real__Znwm(bytes); }
void* __wrap__ZnwmSt11align_val_t(std::size_t bytes, std::size_t alignment) {
    return ++count, __real__ZnwmSt11align_val_t(bytes, alignment);
}
}
