#include "kg_2d_scale_cpu.h"

#include <stdio.h>

int main(void) {
    double y[2] = {1, 10};
    kg_2d_scale_cpu* handle;
    kg_2d_scale_apply_cpu_args args = kg_2d_scale_apply_cpu_init(2);
    args.y = y;
    if (kg_2d_scale_cpu_open(&handle, 0) != KG_OK || kg_2d_scale_apply_cpu(handle, &args) != KG_OK) return 1;
    kg_2d_scale_cpu_close(handle);
    printf("%g %g\n", y[0], y[1]);
    return 0;
}
