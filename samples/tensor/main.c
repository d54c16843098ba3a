/* Turns noise into a texture: fills, blurs, stretches the contrast and rotates. It writes texture.pgm. */
#include "elementwise_cpu.h"
#include "filters_cpu.h"
#include "geometry_cpu.h"

#include "../host.h"

enum { SIDE = 256 };

static uint8_t first[SIDE * SIDE], second[SIDE * SIDE];

int main(void) {
    elementwise_cpu* elementwise;
    filters_cpu* filters;
    geometry_cpu* geometry;
    TRY(elementwise, elementwise_cpu_open(&elementwise, 0));
    TRY(filters, filters_cpu_open(&filters, 0));
    TRY(geometry, geometry_cpu_open(&geometry, 0));

    elementwise_fill_uniform_cpu_args fill = elementwise_fill_uniform_cpu_init(SIDE * SIDE);
    fill.seed = 1;
    fill.low = 0;
    fill.high = 256;
    fill.y = first;
    TRY(elementwise, elementwise_fill_uniform_cpu(elementwise, &fill));

    filters_gaussian_blur_cpu_args blur = filters_gaussian_blur_cpu_init(1, SIDE, SIDE);
    blur.x = first;
    blur.y = second;
    TRY(filters, filters_gaussian_blur_cpu(filters, &blur));

    /* In place, which is allowed since each point reads only the element that it writes. */
    const float gain = 3, bias = -255;
    elementwise_normalise_cpu_args stretch = elementwise_normalise_cpu_init(1, 1, SIDE, SIDE);
    stretch.x = stretch.y = second;
    stretch.gain = &gain;
    stretch.bias = &bias;
    TRY(elementwise, elementwise_normalise_cpu(elementwise, &stretch));

    /* Twice the size and turned, about the centre. */
    geometry_warp_affine_cpu_args warp = geometry_warp_affine_cpu_init(1, SIDE, SIDE, SIDE, SIDE);
    warp.m[0][0] = warp.m[1][1] = 0.4f;
    warp.m[0][1] = -0.3f;
    warp.m[1][0] = 0.3f;
    for (int k = 0; k < 2; k++) warp.m[k][2] = SIDE * (1 - warp.m[k][0] - warp.m[k][1]) / 2;
    warp.x = second;
    warp.y = first;
    TRY(geometry, geometry_warp_affine_cpu(geometry, &warp));

    elementwise_cpu_close(elementwise);
    filters_cpu_close(filters);
    geometry_cpu_close(geometry);

    FILE* file = fopen("texture.pgm", "wb");
    if (!file || fprintf(file, "P5 %d %d 255\n", SIDE, SIDE) < 0 || fwrite(first, sizeof first, 1, file) != 1 ||
        fclose(file) != 0) {
        perror("texture.pgm");
        return 1;
    }
    puts("wrote texture.pgm");
    return 0;
}
