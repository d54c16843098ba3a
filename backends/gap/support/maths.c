/* In place of the C library's own: `lgamma` writes a global, and an embedded library's `fma` rounds its product. */

//: kg_lgamma_TAG; TAG,REAL,REENTRANT=f32,float,lgammaf_r|f64,double,lgamma_r
extern REAL REENTRANT(REAL x, int* sign);

static inline REAL kg_lgamma_TAG(REAL x) {
    int sign;
    return REENTRANT(x, &sign);
}

//: kg_fma_f32
static float kg_fma_f32(float x, float y, float z) {
#ifdef __FP_FAST_FMAF
    return __builtin_fmaf(x, y, z);
#else
    /* The product is exact. A sum that is not goes to its odd neighbour, so that rounding it again is right. */
    const double product = (double)x * y, sum = product + z, of_z = sum - product;
    const double lost = (product - (sum - of_z)) + (z - of_z);
    const uint64_t bits = kg_bits_f64(sum);
    if (!isfinite(sum) || lost == 0) return (float)sum;
    return (float)kg_from_bits_f64((bits - ((lost < 0) != (sum < 0))) | 1);
#endif
}

//: kg_fma_f64
typedef struct {
    uint64_t high, low;
} kg_wide;

/* Bits that are shifted out leave the lowest bit set. */
static inline kg_wide kg_shift_down(kg_wide x, int count) {
    for (int part = 0; count > 0 && (x.high != 0 || x.low > 1); count -= part) {
        part = count < 32 ? count : 32;
        x.low = x.high << (64 - part) | x.low >> part | (x.low << (64 - part) != 0);
        x.high >>= part;
    }
    return x;
}

/* `x` is this times 2 to the `exponent`, and this has 53 bits. */
static inline uint64_t kg_digits_of(double x, int* exponent) {
    const uint64_t digits = (uint64_t)ldexp(frexp(fabs(x), exponent), 53);
    *exponent -= 53;
    return digits;
}

static inline kg_wide kg_wide_product(uint64_t a, uint64_t b) {
    const uint64_t lows = (a & UINT32_MAX) * (b & UINT32_MAX);
    const uint64_t middle = (a >> 32) * (b & UINT32_MAX) + (a & UINT32_MAX) * (b >> 32) + (lows >> 32);
    const kg_wide product = {(a >> 32) * (b >> 32) + (middle >> 32), middle << 32 | (lows & UINT32_MAX)};
    return product;
}

static inline double kg_wide_to_double(kg_wide x, int exponent) {
    const int length = x.high != 0 ? 128 - __builtin_clzll(x.high) : 64 - __builtin_clzll(x.low);
    const int extra = length - 53 > -1074 - exponent ? length - 53 : -1074 - exponent;
    if (extra <= 0) return ldexp((double)x.low, exponent);
    const uint64_t quarters = extra == 1 ? x.low << 1 : kg_shift_down(x, extra - 2).low;
    return ldexp((double)((quarters + 1 + (quarters >> 2 & 1)) >> 2), exponent + extra);
}

static double kg_fma_f64(double x, double y, double z) {
    if (!isfinite(x) || !isfinite(y) || x == 0 || y == 0) return x * y + z;
    if (!isfinite(z)) return z;
    if (z == 0) return x * y;
    /* Both terms start near bit 125. Their low zeros keep them exact whenever they are close enough to cancel. */
    int of_x, of_y, of_z;
    kg_wide product = kg_wide_product(kg_digits_of(x, &of_x) << 10, kg_digits_of(y, &of_y) << 10);
    kg_wide addend = {kg_digits_of(z, &of_z) << 9, 0};
    const int of_product = of_x + of_y - 20, of_addend = of_z - 73;
    const int exponent = of_product > of_addend ? of_product : of_addend;
    product = kg_shift_down(product, exponent - of_product);
    addend = kg_shift_down(addend, exponent - of_addend);

    const bool product_leads = product.high != addend.high ? product.high > addend.high : product.low > addend.low;
    const kg_wide large = product_leads ? product : addend, small = product_leads ? addend : product;
    const bool product_is_negative = (x < 0) != (y < 0), adds = product_is_negative == (z < 0);
    kg_wide sum = {0, adds ? large.low + small.low : large.low - small.low};
    sum.high =
        adds ? large.high + small.high + (sum.low < large.low) : large.high - small.high - (large.low < small.low);
    if (sum.high == 0 && sum.low == 0) return 0;
    const double size = kg_wide_to_double(sum, exponent);
    return (product_leads ? product_is_negative : z < 0) ? -size : size;
}
