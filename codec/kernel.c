#include "codec/kernel.h"

const weir_kernel *const *weir_kernels(void)
{
#ifdef __x86_64__
    static const weir_kernel *const all[] = {&weir_kernel_avx2, &weir_kernel_sse2,
                                             &weir_kernel_portable, NULL};
    bool has_avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi") &&
                    __builtin_cpu_supports("bmi2");
    return has_avx2 ? all : all + 1;
#else
    static const weir_kernel *const all[] = {&weir_kernel_portable, NULL};
    return all;
#endif
}
