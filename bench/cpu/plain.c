/* Each workload as the plain loop. `d` holds the first array's shape, and then the other arrays' shapes. */
#include <math.h>
#include <stdint.h>
#include <string.h>

typedef _Float16 half;
#define LOOP(i, n) for (int64_t i = 0; i < (n); i++)
#define SHARED _Pragma("omp parallel for")

void copy(const int64_t* d, const char* restrict from, char* restrict to) {
    const int64_t parts = d[1];
    SHARED LOOP(k, parts) memcpy(to + d[0] / parts * k, from + d[0] / parts * k, (size_t)(d[0] / parts));
}

void saxpy_f32(const int64_t* d, const float* restrict x, const float* restrict y, float* restrict z) {
    const int64_t n = d[0];
    SHARED LOOP(i, n) z[i] = 2.5f * x[i] + y[i];
}

void requant_add_i8(const int64_t* d, const int8_t* restrict a, const int8_t* restrict b, int8_t* restrict c) {
    const int64_t n = d[0];
    SHARED LOOP(i, n) {
        const int sum = (a[i] * 77 + b[i] * 51 + 64) >> 7;
        c[i] = (int8_t)(sum < -128 ? -128 : sum > 127 ? 127 : sum);
    }
}

void bias_silu_f16(const int64_t* d, const half* restrict x, const half* restrict b, half* restrict y) {
    const int64_t rows = d[0], n = d[1];
    SHARED LOOP(r, rows) LOOP(i, n) {
        const float sum = (float)x[r * n + i] + (float)b[i];
        y[r * n + i] = (half)(sum / (1 + expf(-sum)));
    }
}

void hwc_u8_to_chw_f16(const int64_t* d, const uint8_t* restrict x, const float* restrict scale, half* restrict y) {
    const int64_t images = d[0], n = d[1] * d[2];
    SHARED LOOP(k, images) LOOP(i, n) LOOP(c, 3) y[(k * 3 + c) * n + i] = (half)(x[(k * n + i) * 3 + c] * scale[c] - 1);
}

void transpose_f32(const int64_t* d, const float* restrict a, float* restrict b) {
    const int64_t m = d[0], n = d[1];
    SHARED LOOP(j, n) LOOP(i, m) b[j * m + i] = a[i * n + j];
}

void transpose_u8(const int64_t* d, const uint8_t* restrict a, uint8_t* restrict b) {
    const int64_t m = d[0], n = d[1];
    SHARED LOOP(j, n) LOOP(i, m) b[j * m + i] = a[i * n + j];
}

/* A float total would stall. */
void sum_all_f32(const int64_t* d, const float* restrict x, float* restrict total) {
    const int64_t n = d[0];
    double sum = 0;
#pragma omp parallel for reduction(+ : sum)
    LOOP(i, n) sum += x[i];
    *total = (float)sum;
}

void sum_short_rows(const int64_t* d, const float* restrict x, float* restrict total) {
    const int64_t rows = d[0], n = d[1];
    SHARED LOOP(r, rows) {
        float sum = 0;
        LOOP(i, n) sum += x[r * n + i];
        total[r] = sum;
    }
}

void sum_narrow_cols(const int64_t* d, const float* restrict x, float* restrict total) {
    const int64_t rows = d[0], n = d[1];
    LOOP(i, n) total[i] = 0;
#pragma omp parallel for reduction(+ : total[ : n])
    LOOP(r, rows) LOOP(i, n) total[i] += x[r * n + i];
}

void masked_sum_c64(const int64_t* d, const float* restrict x, const float* restrict mask, float* restrict total) {
    const int64_t rows = d[0], n = 2 * d[1];
    LOOP(i, n) total[i] = 0;
#pragma omp parallel for reduction(+ : total[ : n])
    LOOP(r, rows) LOOP(i, n) total[i] += x[r * n + i] * mask[r];
}

void argmax_rows_f16(const int64_t* d, const half* restrict x, int32_t* restrict best) {
    const int64_t rows = d[0], n = d[1];
    SHARED LOOP(r, rows) {
        float top = -INFINITY;
        LOOP(i, n) {
            if (!((float)x[r * n + i] > top)) continue;
            top = x[r * n + i];
            best[r] = (int32_t)i;
        }
    }
}

void softmax_f32(const int64_t* d, const float* restrict x, float* restrict y) {
    const int64_t rows = d[0], n = d[1];
    SHARED LOOP(r, rows) {
        float top = -INFINITY, total = 0;
        LOOP(i, n) top = x[r * n + i] > top ? x[r * n + i] : top;
        LOOP(i, n) total += y[r * n + i] = expf(x[r * n + i] - top);
        LOOP(i, n) y[r * n + i] /= total;
    }
}

void layernorm_f16(const int64_t* d, const half* restrict x, const half* restrict gain, half* restrict y) {
    const int64_t rows = d[0], n = d[1];
    SHARED LOOP(r, rows) {
        float mean = 0, squares = 0;
        LOOP(i, n) mean += (float)x[r * n + i];
        mean /= (float)n;
        LOOP(i, n) squares += ((float)x[r * n + i] - mean) * ((float)x[r * n + i] - mean);
        const float scale = 1 / sqrtf(squares / (float)n + 1e-5f);
        LOOP(i, n) y[r * n + i] = (half)(((float)x[r * n + i] - mean) * scale * (float)gain[i]);
    }
}

void blur3_f32(const int64_t* d, const float* restrict src, float* restrict dst) {
    const int64_t h = d[0] - 2, w = d[1] - 2;
    SHARED LOOP(y, h) LOOP(x, w) {
        float sum = 0;
        LOOP(i, 3) LOOP(j, 3) sum += src[(y + i) * (w + 2) + x + j];
        dst[y * w + x] = sum * (1.0f / 9);
    }
}

void blur5_u8(const int64_t* d, const uint8_t* restrict src, uint8_t* restrict dst) {
    const int64_t h = d[0] - 4, w = d[1] - 4;
    SHARED LOOP(y, h) LOOP(x, w) {
        int sum = 0;
        LOOP(i, 5) LOOP(j, 5) sum += src[(y + i) * (w + 4) + x + j];
        dst[y * w + x] = (uint8_t)(sum / 25);
    }
}

static uint8_t least(uint8_t a, uint8_t b) { return a < b ? a : b; }
static uint8_t most(uint8_t a, uint8_t b) { return a > b ? a : b; }
static uint8_t middle(uint8_t a, uint8_t b, uint8_t c) { return most(least(a, b), least(most(a, b), c)); }

void median3_u8(const int64_t* d, const uint8_t* restrict src, uint8_t* restrict dst) {
    const int64_t h = d[0] - 2, w = d[1] - 2;
    SHARED LOOP(y, h) LOOP(x, w) {
        uint8_t low = 0, high = 255, row[3];
        LOOP(i, 3) {
            const uint8_t* p = src + (y + i) * (w + 2) + x;
            low = most(low, least(least(p[0], p[1]), p[2]));
            high = least(high, most(most(p[0], p[1]), p[2]));
            row[i] = middle(p[0], p[1], p[2]);
        }
        dst[y * w + x] = middle(low, middle(row[0], row[1], row[2]), high);
    }
}

static uint8_t lives(const uint8_t* above, const uint8_t* row, const uint8_t* below, int64_t left, int64_t x,
                     int64_t right) {
    const uint16_t around =
        above[left] + above[x] + above[right] + row[left] + row[right] + below[left] + below[x] + below[right];
    return (around | row[x]) == 3;
}

void life_wrap_u8(const int64_t* d, const uint8_t* restrict cells, uint8_t* restrict next) {
    const int64_t h = d[0], w = d[1];
    SHARED LOOP(y, h) {
        const uint8_t *above = cells + (y + h - 1) % h * w, *row = cells + y * w, *below = cells + (y + 1) % h * w;
        next[y * w] = lives(above, row, below, w - 1, 0, 1);
        LOOP(x, w - 2) next[y * w + x + 1] = lives(above, row, below, x, x + 1, x + 2);
        next[y * w + w - 1] = lives(above, row, below, w - 2, w - 1, 0);
    }
}

void laplace3d_f32(const int64_t* d, const float* restrict u, float* restrict v) {
    const int64_t depth = d[0] - 2, h = d[1] - 2, w = d[2] - 2, row = w + 2, plane = row * (h + 2);
    SHARED LOOP(z, depth) LOOP(y, h) LOOP(x, w) {
        const float* p = u + (z + 1) * plane + (y + 1) * row + x + 1;
        v[(z * h + y) * w + x] = p[-plane] + p[plane] + p[-row] + p[row] + p[-1] + p[1] - 6 * p[0];
    }
}

void depthwise3_f16(const int64_t* d, const half* restrict src, const half* restrict weights, half* restrict dst) {
    const int64_t planes = d[0] * d[1], channels = d[1], h = d[2] - 2, w = d[3] - 2;
    SHARED LOOP(k, planes) LOOP(y, h) LOOP(x, w) {
        float sum = 0;
        LOOP(i, 3)
        LOOP(j, 3)
        sum += (float)src[(k * (h + 2) + y + i) * (w + 2) + x + j] * (float)weights[k % channels * 9 + i * 3 + j];
        dst[(k * h + y) * w + x] = (half)sum;
    }
}

void histogram_u8(const int64_t* d, const uint8_t* restrict x, uint32_t* restrict bins) {
    const int64_t n = d[0];
    LOOP(i, 256) bins[i] = 0;
#pragma omp parallel for reduction(+ : bins[ : 256])
    LOOP(i, n) bins[x[i]]++;
}

void matvec3_aos_f32(const int64_t* d, const float* restrict m, const float* restrict v, float* restrict y) {
    const int64_t n = d[0];
    SHARED LOOP(k, n) LOOP(i, 3) {
        const float* row = m + k * 9 + i * 3;
        y[k * 3 + i] = row[0] * v[k * 3] + row[1] * v[k * 3 + 1] + row[2] * v[k * 3 + 2];
    }
}

void euler_flux_f64(const int64_t* d, const double* restrict u, const double* restrict s, double* restrict f) {
    const int64_t n = d[1];
    SHARED LOOP(k, n) {
        double v[3], g[3][5], kinetic = 0;
        LOOP(i, 3) v[i] = u[(i + 1) * n + k] / u[k];
        LOOP(i, 3) kinetic += u[(i + 1) * n + k] * v[i];
        const double p = 0.4 * (u[4 * n + k] - 0.5 * kinetic);
        LOOP(i, 3) {
            g[i][0] = u[(i + 1) * n + k];
            LOOP(j, 3) g[i][j + 1] = g[i][0] * v[j] + (i == j ? p : 0);
            g[i][4] = (u[4 * n + k] + p) * v[i];
        }
        LOOP(i, 3)
        LOOP(j, 5)
        f[(i * 5 + j) * n + k] =
            s[i * 3 * n + k] * g[0][j] + s[(i * 3 + 1) * n + k] * g[1][j] + s[(i * 3 + 2) * n + k] * g[2][j];
    }
}

void sphere_iq_f64(const int64_t* d, const double* restrict q, const double* restrict radius,
                   const double* restrict weight, double* restrict intensity) {
    const int64_t n = d[0], m = d[1];
    SHARED LOOP(i, n) {
        double sum = 0;
        LOOP(k, m) {
            const double x = q[i] * radius[k], amplitude = 3 * (sin(x) - x * cos(x)) / (x * x * x);
            sum += weight[k] * amplitude * amplitude;
        }
        intensity[i] = sum;
    }
}
