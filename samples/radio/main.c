/* Makes up a band with interference in it and flags it, stage by stage, on padded buffers that the kernels share. */
#include "buffers_cpu.h"
#include "flagger_cpu.h"

#include "../host.h"

#include <math.h>

enum { CHANNELS = 1024, BASELINES = 253, ROW_ALIGNMENT = 128 };

static buffers_cpu* buffers;
static flagger_cpu* flagger;

/* All NaN, padding included, so that a kernel which used the padding would show it. */
static float* allocate_floats(size_t count) {
    buffers_fill_cpu_args fill = buffers_fill_cpu_init((int64_t)count);
    fill.value = NAN;
    fill.data = allocate(count * sizeof(float));
    TRY(buffers, buffers_fill_cpu(buffers, &fill));
    return fill.data;
}

static float unit_noise(void) { return 3.4641f * ((float)rand() / (float)RAND_MAX - 0.5f); }

/* In units of the noise: strong single channels, and runs of four that are too weak to stand out alone. */
static float interference(int channel, int baseline) {
    const int place = (channel + baseline) % 200;
    return place == 50 ? 60 : place >= 120 && place < 124 && channel > 20 && channel < CHANNELS - 20 ? 12 : 0;
}

int main(void) {
    TRY(buffers, buffers_cpu_open(&buffers, 0));
    TRY(flagger, flagger_cpu_open(&flagger, 0));

    /* A `_pad_` call sets a buffer's strides. Kernels that ask for the same alignment can share the buffer. */
    flagger_subtract_background_cpu_args background = flagger_subtract_background_cpu_init(CHANNELS, BASELINES);
    flagger_estimate_noise_cpu_args noise = flagger_estimate_noise_cpu_init(CHANNELS, BASELINES);
    flagger_sum_threshold_cpu_args threshold = flagger_sum_threshold_cpu_init(CHANNELS, BASELINES);
    float* vis = allocate_floats(flagger_subtract_background_cpu_pad_vis(&background, ROW_ALIGNMENT));
    background.vis = vis;
    background.deviations = allocate_floats(flagger_subtract_background_cpu_pad_deviations(&background, ROW_ALIGNMENT));
    flagger_estimate_noise_cpu_pad_deviations(&noise, ROW_ALIGNMENT);
    flagger_sum_threshold_cpu_pad_deviations(&threshold, ROW_ALIGNMENT);
    noise.deviations = threshold.deviations = background.deviations;
    threshold.noise = noise.noise = allocate_floats(BASELINES);
    threshold.flags = allocate(flagger_sum_threshold_cpu_pad_flags(&threshold, ROW_ALIGNMENT));
    for (int level = 0; level < 4; level++) threshold.sigmas[level] = 8 * powf(1.2f, (float)-level);

    for (int c = 0; c < CHANNELS; c++) {
        for (int b = 0; b < BASELINES; b++) {
            float* z = vis + c * background.vis_stride[0] + 2 * b;
            z[0] = 100 + 5 * sinf((float)c / 100) + unit_noise() + interference(c, b);
            z[1] = unit_noise();
        }
    }

    TRY(flagger, flagger_subtract_background_cpu(flagger, &background));
    TRY(flagger, flagger_estimate_noise_cpu(flagger, &noise));
    TRY(flagger, flagger_sum_threshold_cpu(flagger, &threshold));
    TRY(flagger, flagger_cpu_finish(flagger));

    int count[2] = {0, 0}, flagged[2] = {0, 0};
    for (int c = 0; c < CHANNELS; c++) {
        for (int b = 0; b < BASELINES; b++) {
            const int is_hit = interference(c, b) > 0;
            count[is_hit]++;
            flagged[is_hit] += threshold.flags[c * threshold.flags_stride[0] + b];
        }
    }
    printf("interference flagged: %d of %d\nclean samples flagged: %d of %d\n", flagged[1], count[1], flagged[0],
           count[0]);

    kg_aligned_free(vis);
    kg_aligned_free(background.deviations);
    kg_aligned_free(noise.noise);
    kg_aligned_free(threshold.flags);
    flagger_cpu_close(flagger);
    buffers_cpu_close(buffers);
    return 0;
}
