/* Prints the scattering of polydisperse spheres, then times two models on aligned and on misaligned buffers. */
#include "polymers_cpu.h"
#include "spheres_cpu.h"

#include "../host.h"

#include <math.h>
#include <omp.h>

enum { RADII = 45, POINTS = 1 << 17, REPEATS = 20 };

static spheres_cpu* spheres;
static polymers_cpu* polymers;
static float radii[RADII][2];

static void sphere(int64_t n, const float* q, float* intensity) {
    spheres_sphere_cpu_args args = spheres_sphere_cpu_init(RADII, n);
    args.scale = 1;
    args.background = 0;
    args.sld = 6;
    args.sld_solvent = 1;
    args.radius = radii[0];
    args.q = q;
    args.intensity = intensity;
    TRY(spheres, spheres_sphere_cpu(spheres, &args));
}

static void star(int64_t n, const float* q, float* intensity) {
    polymers_star_polymer_cpu_args args = polymers_star_polymer_cpu_init(n);
    args.scale = 1;
    args.background = 0;
    args.rg_squared = 100;
    args.arms = 3;
    args.q = q;
    args.intensity = intensity;
    TRY(polymers, polymers_star_polymer_cpu(polymers, &args));
}

/* The best time, in nanoseconds a point, with both buffers `offset` elements past a cache line. */
static double time_model(void (*model)(int64_t, const float*, float*), int offset) {
    float *q = allocate((POINTS + 1) * sizeof *q), *intensity = allocate((POINTS + 1) * sizeof *intensity);
    for (int i = 0; i < POINTS; i++) q[offset + i] = 0.3f * (float)(i + 1) / POINTS;
    double best = INFINITY;
    for (int repeat = 0; repeat < REPEATS; repeat++) {
        const double start = omp_get_wtime();
        model(POINTS, q + offset, intensity + offset);
        best = fmin(best, omp_get_wtime() - start);
    }
    kg_aligned_free(q);
    kg_aligned_free(intensity);
    return 1e9 * best / POINTS;
}

int main(void) {
    TRY(spheres, spheres_cpu_open(&spheres, 0));
    TRY(polymers, polymers_cpu_open(&polymers, 0));

    /* A Gaussian about 120 angstroms with a width of 20%, out to three widths. */
    for (int k = 0; k < RADII; k++) {
        const double z = -3 + 6.0 * k / (RADII - 1);
        radii[k][0] = (float)(120 * (1 + 0.2 * z));
        radii[k][1] = (float)exp(-z * z / 2);
    }
    const float q[3] = {0.01f, 0.1f, 0.2f};
    float intensity[3];
    sphere(3, q, intensity);
    for (int i = 0; i < 3; i++) printf("I(%g) = %.7g\n", q[i], intensity[i]);

    printf("\n%-14s %10s %10s\n", "ns a point", "aligned", "misaligned");
    printf("%-14s %10.3f %10.3f\n", "sphere", time_model(sphere, 0), time_model(sphere, 1));
    printf("%-14s %10.3f %10.3f\n", "star_polymer", time_model(star, 0), time_model(star, 1));

    spheres_cpu_close(spheres);
    polymers_cpu_close(polymers);
    return 0;
}
