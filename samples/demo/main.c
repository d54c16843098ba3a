/* Runs generated kernels on the machine's OpenCL device, checks every result against plain C, and times each beside a
 * copy of as many bytes. `demo small` uses tiny arrays. */
#include "device.h"
#include "euler_f32_opencl.h"
#include "euler_f64_opencl.h"
#include "tensor_opencl.h"

#include <float.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static Device device;
static euler_f32_opencl* euler32;
static euler_f64_opencl* euler64;
static tensor_opencl* tensor;

/* Every generated call that can fail gives a status, and the handle then has the reason. */
#define TRY(module, handle, call)                                                                                      \
    do {                                                                                                               \
        if ((call) != KG_OK) {                                                                                         \
            fprintf(stderr, "demo: %s\n", (handle) ? module##_opencl_error(handle) : "out of memory");                 \
            exit(1);                                                                                                   \
        }                                                                                                              \
    } while (0)

static void launch_flux32(void* args) { TRY(euler_f32, euler32, euler_f32_flux_opencl(euler32, args)); }
static void launch_flux64(void* args) { TRY(euler_f64, euler64, euler_f64_flux_opencl(euler64, args)); }
static void launch_fill(void* args) { TRY(tensor, tensor, tensor_fill_opencl(tensor, args)); }
static void launch_bias(void* args) { TRY(tensor, tensor, tensor_bias_opencl(tensor, args)); }
static void launch_add(void* args) { TRY(tensor, tensor, tensor_rescaled_add_opencl(tensor, args)); }

static double random_between(double low, double high) { return low + (high - low) * rand() / (RAND_MAX + 1.0); }

/* Prints a row of the table, and gives whether the kernel was right. */
static int report(const char* name, size_t wrong, size_t bytes, double seconds) {
    const double floor_seconds = copy_time(&device, bytes);
    printf("%-24s %-7s %9.1f %9.1f %10.1f %11.2fx\n", name, wrong ? "WRONG" : "ok", bytes / 1e6, bytes / seconds / 1e9,
           bytes / floor_seconds / 1e9, seconds / floor_seconds);
    return wrong == 0;
}

/* ---- The Euler flux ---- */

enum { POINTS = 64, BLOCK = 32 };

/* A host array a(POINTS, elements)[outer][inner] of f32 or f64, stored as a[outer][POINTS][blocks][inner][BLOCK]. */
typedef struct {
    size_t blocks, inner, real_bytes, bytes;
    void* data;
} Blocked;

static Blocked blocked(size_t elements, size_t outer, size_t inner, size_t real_bytes) {
    const size_t blocks = (elements + BLOCK - 1) / BLOCK, bytes = outer * POINTS * blocks * inner * BLOCK * real_bytes;
    return (Blocked){blocks, inner, real_bytes, bytes, allocate(bytes)};
}

static size_t place(const Blocked* a, size_t point, size_t element, size_t outer, size_t inner) {
    return (((outer * POINTS + point) * a->blocks + element / BLOCK) * a->inner + inner) * BLOCK + element % BLOCK;
}

static double get(const Blocked* a, size_t point, size_t element, size_t outer, size_t inner) {
    const size_t at = place(a, point, element, outer, inner);
    return a->real_bytes == 4 ? ((float*)a->data)[at] : ((double*)a->data)[at];
}

static void set(const Blocked* a, size_t point, size_t element, size_t outer, size_t inner, double value) {
    const size_t at = place(a, point, element, outer, inner);
    if (a->real_bytes == 4)
        ((float*)a->data)[at] = (float)value;
    else
        ((double*)a->data)[at] = value;
}

static void make_flow(const Blocked* u, const Blocked* metric, size_t p, size_t e) {
    set(u, p, e, 0, 0, random_between(1, 2));
    for (int i = 1; i <= 3; i++) set(u, p, e, 0, i, random_between(-1, 1));
    set(u, p, e, 0, 4, random_between(3, 4));
    for (int i = 0; i < 9; i++) set(metric, p, e, i / 3, i % 3, random_between(-1, 1));
}

/* By another route than the kernel's: each quantity is carried by the velocity along a row of the metric. */
static size_t wrong_fluxes(const Blocked* u, const Blocked* metric, const Blocked* f, size_t p, size_t e) {
    /* The terms of a flux add up to less than 16 in size, and each has been rounded a few times. */
    const double tolerance = 4 * 16 * (f->real_bytes == 4 ? FLT_EPSILON : DBL_EPSILON);
    long double q[5];
    for (int v = 0; v < 5; v++) q[v] = get(u, p, e, 0, v);
    const long double pressure = 0.4L * (q[4] - (q[1] * q[1] + q[2] * q[2] + q[3] * q[3]) / (2 * q[0]));
    size_t wrong = 0;
    for (int i = 0; i < 3; i++) {
        const long double s[3] = {get(metric, p, e, i, 0), get(metric, p, e, i, 1), get(metric, p, e, i, 2)};
        const long double speed = (s[0] * q[1] + s[1] * q[2] + s[2] * q[3]) / q[0];
        const long double pushed[5] = {0, s[0], s[1], s[2], speed};
        for (int v = 0; v < 5; v++)
            wrong += !(fabsl(get(f, p, e, i, v) - (q[v] * speed + pressure * pushed[v])) <= tolerance);
    }
    return wrong;
}

static double time_flux32(size_t elements, cl_mem u, cl_mem metric, cl_mem f) {
    euler_f32_flux_opencl_args args = euler_f32_flux_opencl_init(POINTS, elements);
    args.u.mem = u;
    args.metric.mem = metric;
    args.f.mem = f;
    const double seconds = best_time(&device, launch_flux32, &args);
    TRY(euler_f32, euler32, euler_f32_opencl_finish(euler32));
    return seconds;
}

static double time_flux64(size_t elements, cl_mem u, cl_mem metric, cl_mem f) {
    euler_f64_flux_opencl_args args = euler_f64_flux_opencl_init(POINTS, elements);
    args.u.mem = u;
    args.metric.mem = metric;
    args.f.mem = f;
    const double seconds = best_time(&device, launch_flux64, &args);
    TRY(euler_f64, euler64, euler_f64_opencl_finish(euler64));
    return seconds;
}

static int euler_flux(size_t elements, size_t real_bytes) {
    const Blocked u = blocked(elements, 1, 5, real_bytes), metric = blocked(elements, 3, 3, real_bytes),
                  f = blocked(elements, 3, 5, real_bytes);
    for (size_t p = 0; p < POINTS; p++)
        for (size_t e = 0; e < elements; e++) make_flow(&u, &metric, p, e);

    cl_mem u_mem = upload(&device, u.data, u.bytes), metric_mem = upload(&device, metric.data, metric.bytes),
           f_mem = upload(&device, f.data, f.bytes);
    const double seconds = (real_bytes == 4 ? time_flux32 : time_flux64)(elements, u_mem, metric_mem, f_mem);
    download(&device, f_mem, f.data, f.bytes);
    clReleaseMemObject(u_mem);
    clReleaseMemObject(metric_mem);

    size_t wrong = 0;
    for (size_t p = 0; p < POINTS; p++)
        for (size_t e = 0; e < elements; e++) wrong += wrong_fluxes(&u, &metric, &f, p, e);
    free(u.data);
    free(metric.data);
    free(f.data);
    return report(real_bytes == 4 ? "Euler flux, f32" : "Euler flux, f64", wrong,
                  POINTS * elements * (5 + 9 + 15) * real_bytes, seconds);
}

/* ---- Tensors ---- */

static int padded_fill(size_t rows) {
    const size_t columns = 1000;
    tensor_fill_opencl_args args = tensor_fill_opencl_init(rows, columns);
    const size_t count = tensor_fill_opencl_pad_y(&args, 128); /* each row starts on 128 bytes */
    float* y = allocate(count * sizeof *y);
    args.value = 2.5f;
    args.y.mem = upload(&device, y, count * sizeof *y);
    const double seconds = best_time(&device, launch_fill, &args);
    TRY(tensor, tensor, tensor_opencl_finish(tensor));
    download(&device, args.y.mem, y, count * sizeof *y);

    size_t wrong = 0;
    for (size_t i = 0; i < count; i++) wrong += y[i] != (i % 1024 < columns ? 2.5f : 0.0f);
    free(y);
    return report("padded fill, f32", wrong, rows * columns * sizeof *y, seconds);
}

/* Of a positive, normal half. */
static double half_value(uint16_t bits) { return ldexp(1024 + (bits & 1023), (bits >> 10) - 25); }

static int is_nearest_half(uint16_t bits, double exact) {
    const double error = fabs(half_value(bits) - exact);
    const double rival = fmin(fabs(half_value(bits - 1) - exact), fabs(half_value(bits + 1) - exact));
    return error < rival || (error == rival && bits % 2 == 0);
}

static int broadcast_bias(size_t rows) {
    enum { CHANNELS = 1024 };
    const size_t count = rows * CHANNELS, bytes = count * sizeof(uint16_t);
    uint16_t *x = allocate(bytes), *y = allocate(bytes), b[CHANNELS];
    for (size_t i = 0; i < count; i++) x[i] = (uint16_t)random_between(0x3000, 0x5000); /* 1/8 to 32 */
    for (size_t c = 0; c < CHANNELS; c++) b[c] = (uint16_t)random_between(0x3000, 0x5000);

    tensor_bias_opencl_args args = tensor_bias_opencl_init(rows, CHANNELS);
    args.x.mem = upload(&device, x, bytes);
    args.b.mem = upload(&device, b, sizeof b);
    args.y.mem = upload(&device, y, bytes);
    const double seconds = best_time(&device, launch_bias, &args);
    TRY(tensor, tensor, tensor_opencl_finish(tensor));
    download(&device, args.y.mem, y, bytes);
    clReleaseMemObject(args.x.mem);
    clReleaseMemObject(args.b.mem);

    size_t wrong = 0;
    for (size_t i = 0; i < count; i++) wrong += !is_nearest_half(y[i], half_value(x[i]) + half_value(b[i % CHANNELS]));
    free(x);
    free(y);
    return report("broadcast bias, f16", wrong, 2 * bytes + sizeof b, seconds);
}

static int rescaled_add(size_t n) {
    int8_t *a = allocate(n), *b = allocate(n), *y = allocate(n);
    for (size_t i = 0; i < n; i++) {
        const int bits = rand();
        a[i] = (int8_t)(bits % 256 - 128);
        b[i] = (int8_t)(bits / 256 % 256 - 128);
    }

    tensor_rescaled_add_opencl_args args = tensor_rescaled_add_opencl_init(n);
    args.a_scale = 154;
    args.b_scale = 201;
    args.a.mem = upload(&device, a, n);
    args.b.mem = upload(&device, b, n);
    args.y.mem = upload(&device, y, n);
    const double seconds = best_time(&device, launch_add, &args);
    TRY(tensor, tensor, tensor_opencl_finish(tensor));
    download(&device, args.y.mem, y, n);
    clReleaseMemObject(args.a.mem);
    clReleaseMemObject(args.b.mem);

    size_t wrong = 0;
    for (size_t i = 0; i < n; i++)
        wrong += y[i] != fmax(-128, fmin(127, floor((154 * a[i] + 201 * b[i]) / 256.0 + 0.5)));
    free(a);
    free(b);
    free(y);
    return report("rescaled add, i8", wrong, 3 * n, seconds);
}

int main(int argc, char** argv) {
    device = open_device();
    /* Large enough to overflow the device's caches. */
    const size_t scale = argc > 1 && strcmp(argv[1], "small") == 0 ? 1 : device.is_gpu ? 2048 : 512;
    TRY(euler_f32, euler32, euler_f32_opencl_open(&euler32, device.queue));
    TRY(euler_f64, euler64, euler_f64_opencl_open(&euler64, device.queue));
    TRY(tensor, tensor, tensor_opencl_open(&tensor, device.queue));

    printf("OpenCL device: %s\n\n", device.name);
    printf("%-24s %-7s %9s %9s %10s %12s\n", "kernel", "result", "MB", "GB/s", "copy GB/s", "time / floor");
    int right = euler_flux(32 * scale, 4);
    if (device.has_f64)
        right &= euler_flux(32 * scale, 8);
    else
        puts("Euler flux, f64          skipped: the device has no f64");
    right &= padded_fill(64 * scale);
    right &= broadcast_bias(64 * scale);
    right &= rescaled_add(65536 * scale);

    euler_f32_opencl_close(euler32);
    euler_f64_opencl_close(euler64);
    tensor_opencl_close(tensor);
    close_device(&device);
    return right ? 0 : 1;
}
