/* Maths functions on vectors. The polynomials are Taylor's, cut where the next term is below half an ulp, or
   fitted for the least greatest error; arguments
   that they do not serve go to the C library, lane by lane. */

//: FLOATS: REAL,MASK,BITS,ITEM,WIDTH,DIGITS,BIAS,SUFFIX,LIBM=f32v,i32v,u32v,float,32,23,127,ps,KG_SINGLE|
// f64v,i64v,u64v,double,64,52,1023,pd,KG_DOUBLE

//: kg_opaque_REAL; FLOATS
/* The same value, which the compiler can no longer fuse or reorder with what comes next. */
KG_INLINE kg_REAL kg_opaque_REAL(kg_REAL x) {
#if KG_X86
    __asm__("" : "+v"(x));
#elif defined(KG_NEON)
    __asm__("" : "+w"(x));
#else
    volatile kg_REAL kept = x;
    x = kept;
#endif
    return x;
}

//: kg_settled_REAL; FLOATS
/* The same value, which no flag lets the compiler reorder with what comes next. gcc says when none does, and then finds
   the work that a sine and a cosine share, as it would not through an opaque value. */
KG_INLINE kg_REAL kg_settled_REAL(kg_REAL x) {
#if defined(__GCC_IEC_559) && __GCC_IEC_559 > 0
    return x;
#else
    return kg_opaque_REAL(x);
#endif
}

//: kg_NAME_REAL; FLOATS; NAME,SIGN=add,+|subtract,-|multiply,*
KG_INLINE kg_REAL kg_NAME_REAL(kg_REAL a, kg_REAL b) {
    return kg_opaque_REAL(kg_opaque_REAL(a) SIGN kg_opaque_REAL(b));
}

//: kg_isnan_REAL; FLOATS
KG_INLINE kg_MASK kg_isnan_REAL(kg_REAL x) { return (kg_MASK)(x != x); }

//: kg_fabs_REAL; FLOATS
KG_INLINE kg_REAL kg_fabs_REAL(kg_REAL x) { return (kg_REAL)((kg_BITS)x & ~(kg_BITS)kg_all_REAL(-(ITEM)0)); }

//: kg_copysign_REAL; FLOATS
KG_INLINE kg_REAL kg_copysign_REAL(kg_REAL x, kg_REAL sign) {
    return kg_select_REAL((kg_MASK)kg_all_REAL(-(ITEM)0), sign, x);
}

//: kg_WORD_REAL; FLOATS; WORD,NAME,BEATS=lesser,min,<|greater,max,>
/* Gives b if either is NaN. */
KG_INLINE kg_REAL kg_WORD_REAL(kg_REAL a, kg_REAL b) {
#if KG_X86
    return KG_MM(NAME_SUFFIX)(a, b);
#else
    return kg_select_REAL((kg_MASK)(a BEATS b), a, b);
#endif
}

//: kg_NAME_REAL; FLOATS; WORD,NAME=lesser,min|greater,max
KG_INLINE kg_REAL kg_NAME_REAL(kg_REAL a, kg_REAL b) { return kg_select_REAL(kg_isnan_REAL(a), a, kg_WORD_REAL(a, b)); }

//: kg_NAME_REAL; FLOATS; WORD,NAME=lesser,fmin|greater,fmax
KG_INLINE kg_REAL kg_NAME_REAL(kg_REAL a, kg_REAL b) { return kg_select_REAL(kg_isnan_REAL(a), b, kg_WORD_REAL(b, a)); }

//: kg_sqrt_REAL; FLOATS
KG_INLINE kg_REAL kg_sqrt_REAL(kg_REAL x) {
#if KG_X86
    return KG_MM(sqrt_SUFFIX)(x);
#elif defined(KG_NEON)
    return vsqrtq_fWIDTH(x);
#else
    KG_UNROLL
    for (int k = 0; k < kg_lanes_WIDTH(); k++) x[k] = LIBM(sqrt)(x[k]);
    return x;
#endif
}

//: kg_rsqrt_REAL; FLOATS
KG_INLINE kg_REAL kg_rsqrt_REAL(kg_REAL x) { return 1 / kg_sqrt_REAL(x); }

//: KG_FUSES
#if KG_X86 == 512 || (KG_X86 == 256 && defined(__FMA__)) || defined(KG_NEON)
#define KG_FUSES 1
#else
#define KG_FUSES 0
#endif

//: kg_fma_REAL; FLOATS
KG_INLINE kg_REAL kg_fma_REAL(kg_REAL a, kg_REAL b, kg_REAL c) {
#if KG_FUSES && KG_X86
    return KG_MM(fmadd_SUFFIX)(a, b, c);
#elif KG_FUSES
    return vfmaq_fWIDTH(c, a, b);
#else
    KG_UNROLL
    for (int k = 0; k < kg_lanes_WIDTH(); k++) c[k] = LIBM(fma)(a[k], b[k], c[k]);
    return c;
#endif
}

//: kg_mad_REAL; FLOATS
/* a * b + c, fused where that is quicker. */
KG_INLINE kg_REAL kg_mad_REAL(kg_REAL a, kg_REAL b, kg_REAL c) {
#if KG_FUSES
    return kg_fma_REAL(a, b, c);
#else
    return a * b + c;
#endif
}

//: kg_NAME_REAL; FLOATS; NAME,MODE=rint,8|floor,9|ceil,10|trunc,11
KG_INLINE kg_REAL kg_NAME_REAL(kg_REAL x) {
#if KG_X86 == 512
    return _mm512_maskz_roundscale_SUFFIX((uint16_t)((1 << kg_lanes_WIDTH()) - 1), x, MODE);
#elif KG_X86 == 256
    return _mm256_round_SUFFIX(x, MODE);
#else
    KG_UNROLL
    for (int k = 0; k < kg_lanes_WIDTH(); k++) x[k] = LIBM(NAME)(x[k]);
    return x;
#endif
}

//: kg_round_REAL; FLOATS
/* A whole half would carry the number just below a half, and large odd ones, too far. */
KG_INLINE kg_REAL kg_round_REAL(kg_REAL x) {
    const kg_REAL number = kg_opaque_REAL(x), under_half = kg_all_REAL((ITEM)0.5 - (ITEM)0x1p-DIGITS / 4);
    return kg_trunc_REAL(number + kg_copysign_REAL(under_half, number));
}

//: kg_whole_REAL kg_nearest_REAL; FLOATS
/* An integer of modest size, as a float and in the low bits. */
typedef struct {
    kg_REAL real;
    kg_BITS bits;
} kg_whole_REAL;

/* The one nearest to x * scale: beside a large number no fraction is left. */
KG_INLINE kg_whole_REAL kg_nearest_REAL(kg_REAL x, ITEM scale) {
    const kg_REAL large = kg_all_REAL((ITEM)0x1.8pDIGITS);
    const kg_REAL sum = kg_settled_REAL(kg_mad_REAL(x, kg_all_REAL(scale), large));
    return (kg_whole_REAL){sum - large, (kg_BITS)sum - (kg_BITS)large};
}

//: kg_from_small_f64v
/* Of integers under 2^51 in size, which can be added to a large number's digits. Without AVX-512, x86 would convert a
   lane at a time. */
KG_INLINE kg_f64v kg_from_small_f64v(kg_i64v x) {
#if KG_X86 == 128 || KG_X86 == 256
    const kg_f64v large = kg_all_f64v(0x1.8p52);
    return kg_settled_f64v((kg_f64v)((kg_u64v)x + (kg_u64v)large) - large);
#else
    return __builtin_convertvector(x, kg_f64v);
#endif
}

//: kg_quotient_BITS; FLOATS
/* Of integers, where it is so small that the nearest float is at most one too large. */
KG_INLINE kg_BITS kg_quotient_BITS(kg_BITS x, uintWIDTH_t divisor) {
    const kg_BITS near = kg_nearest_REAL(kg_to_REAL_MASK((kg_MASK)x), 1 / (ITEM)divisor).bits;
    return near + (kg_BITS)((kg_MASK)(x - near * divisor) < 0);
}

//: kg_less_REAL; FLOATS
/* x - n * part. The parts of a constant have so few digits that the product is exact. */
KG_INLINE kg_REAL kg_less_REAL(kg_REAL x, kg_REAL n, ITEM part) { return kg_mad_REAL(n, kg_all_REAL(-part), x); }

//: KG_CONSTANT
#define KG_CONSTANT static const

//: kg_inverse_factorials_REAL; FLOATS
KG_CONSTANT ITEM kg_inverse_factorials_REAL[] = {1.0,
                                                 1.0,
                                                 1.0 / 2,
                                                 1.0 / 6,
                                                 1.0 / 24,
                                                 1.0 / 120,
                                                 1.0 / 720,
                                                 1.0 / 5040,
                                                 1.0 / 40320,
                                                 1.0 / 362880,
                                                 1.0 / 3628800,
                                                 1.0 / 39916800,
                                                 1.0 / 479001600,
                                                 1.0 / 6227020800,
                                                 1.0 / 87178291200,
                                                 1.0 / 1307674368000,
                                                 1.0 / 20922789888000,
                                                 1.0 / 355687428096000};

//: kg_series_REAL; FLOATS
/* 1 / first! + x / (first + step)! + ... up to last!. */
KG_INLINE kg_REAL kg_series_REAL(kg_REAL x, int first, int step, int last) {
    kg_REAL sum = kg_all_REAL(kg_inverse_factorials_REAL[last]);
    KG_UNROLL
    for (int k = last - step; k >= first; k -= step)
        sum = kg_mad_REAL(sum, x, kg_all_REAL(kg_inverse_factorials_REAL[k]));
    return sum;
}

//: kg_exp_terms_f32v
/* Of (e^x - 1 - x) / x^2, for |x| <= ln(2) / 2. */
KG_CONSTANT float kg_exp_terms_f32v[] = {0.499999934f, 0.166665198f, 0.0416684002f, 0.00836880456f, 0.00138141764f};

//: kg_exp_terms_f64v
/* Of (e^x - 1 - x) / x^2, for |x| <= ln(2) / 2. */
KG_CONSTANT double kg_exp_terms_f64v[] = {
    0.50000000000000112,    0.16666666666666433,   0.04166666666652602,   0.0083333333334818202, 0.0013888888944621413,
    0.00019841269533539099, 2.4801492131480983e-5, 2.7557562406222149e-6, 2.763057988113544e-7,  2.5007663965433959e-8};

//: kg_atan_terms_f32v
/* Of (atan(x) - x) / x^3 in x^2, for |x| <= tan(pi / 8). */
KG_CONSTANT float kg_atan_terms_f32v[] = {-0.333329537f, 0.199778719f, -0.138793103f, 0.0805866443f};

//: kg_atan_terms_f64v
/* Of (atan(x) - x) / x^3 in x^2, for |x| <= tan(pi / 8). */
KG_CONSTANT double kg_atan_terms_f64v[] = {-0.33333333333333198, 0.1999999999995384,    -0.14285714280225783,
                                           0.11111110785054135,  -0.090908978063702769, 0.076920611167640915,
                                           -0.06663114601506313, 0.058479676292054422,  -0.05039662435154782,
                                           0.038073733148758589, -0.01791731483988089};

//: kg_erf_terms_f32v
/* Of -ln(erfc(x)) / x, for x from 0 to 4. */
KG_CONSTANT float kg_erf_terms_f32v[] = {1.12837921f,     0.636616491f,   0.102814484f,    -0.019321994f,
                                         0.000206157232f, 0.00125142304f, -0.00038089397f, 4.06955273e-5f};

//: kg_erf_terms_f64v
/* Of -ln(erfc(x)) / x, for x from 0 to 6. */
KG_CONSTANT double kg_erf_terms_f64v[] = {
    1.1283791670955125,      0.63661977236761195,     0.10277260330003985,     -0.019128446962622147,
    -0.00020919523539964753, 0.0016962105655047232,   -0.00059014697686972165, 2.5955735010092732e-5,
    6.4288771438947065e-5,   -2.9321359195197991e-5,  2.7929354032330638e-6,   3.5677331286543343e-6,
    -2.4322777655818939e-6,  8.5530146401029142e-7,   -1.7489221864985172e-7,  8.6867745537098967e-9,
    7.685261823075283e-9,    -3.1300695829364406e-9,  6.7697226192968064e-10,  -9.4945496620064528e-11,
    8.6730927655508286e-12,  -4.7286007020060071e-13, 1.1733670250027363e-14};

//: kg_NAME_polynomial_REAL; FLOATS; NAME=exp|atan|erf
/* Even and odd terms apart, since one long chain would leave the processor waiting. */
KG_INLINE kg_REAL kg_NAME_polynomial_REAL(kg_REAL x) {
    const int count = sizeof kg_NAME_terms_REAL / sizeof(ITEM);
    const kg_REAL square = x * x;
    kg_REAL sums[2] = {x, x};
    KG_UNROLL
    for (int k = count - 1; k >= 0; k--) {
        const kg_REAL term = kg_all_REAL(kg_NAME_terms_REAL[k]);
        sums[k & 1] = k + 2 < count ? kg_mad_REAL(sums[k & 1], square, term) : term;
    }
    return kg_mad_REAL(sums[1], x, sums[0]);
}

//: kg_scaled_exp_REAL; FLOATS
/* 2^n * e^r, for |r| <= ln(2) / 2. */
KG_INLINE kg_REAL kg_scaled_exp_REAL(kg_whole_REAL n, kg_REAL r) {
    const kg_REAL power = kg_mad_REAL(kg_exp_polynomial_REAL(r), r * r, r + 1);
#if KG_X86 == 512
    return _mm512_scalef_SUFFIX(power, n.real);
#else
    /* In two steps, since 2^n may be out of range. The second would not overflow if a later addition fused with it. */
    const kg_BITS exponents = n.bits + 2 * BIAS, first = exponents >> 1;
    return kg_opaque_REAL(power * (kg_REAL)(first << DIGITS) * (kg_REAL)((exponents - first) << DIGITS));
#endif
}

//: kg_within_REAL; FLOATS
/* Passes NaN on. */
KG_INLINE kg_REAL kg_within_REAL(kg_REAL x, ITEM bound) {
    return kg_lesser_REAL(kg_all_REAL(bound), kg_greater_REAL(kg_all_REAL(-bound), x));
}

//: kg_less_ln2_REAL; FLOATS
KG_INLINE kg_REAL kg_less_ln2_REAL(kg_REAL x, kg_REAL n) {
    return kg_less_REAL(kg_less_REAL(x, n, WIDTH == 32 ? 0x1.62e4p-1 : 0x1.62e42feep-1), n,
                        WIDTH == 32 ? 0x1.7f7d1cf79abcap-20 : 0x1.a39ef35793c76p-33);
}

//: kg_roots_of_two_f32v
#if KG_X86 == 512
/* 2^(k / 32). */
KG_CONSTANT float kg_roots_of_two_f32v[] = {
    1.00000000f, 1.02189720f, 1.04427373f, 1.06714046f, 1.09050775f, 1.11438680f, 1.13878858f, 1.16372490f,
    1.18920708f, 1.21524739f, 1.24185777f, 1.26905096f, 1.29683959f, 1.32523668f, 1.35425556f, 1.38390994f,
    1.41421354f, 1.44518077f, 1.47682619f, 1.50916445f, 1.54221082f, 1.57598090f, 1.61049032f, 1.64575553f,
    1.68179286f, 1.71861935f, 1.75625217f, 1.79470909f, 1.83400810f, 1.87416768f, 1.91520655f, 1.95714414f};
#endif

//: kg_roots_of_two_f64v
#if KG_X86 == 512
/* 2^(k / 16). */
KG_CONSTANT double kg_roots_of_two_f64v[] = {1.0,
                                             1.0442737824274138,
                                             1.0905077326652577,
                                             1.1387886347566916,
                                             1.189207115002721,
                                             1.241857812073484,
                                             1.2968395546510096,
                                             1.3542555469368927,
                                             1.4142135623730951,
                                             1.4768261459394993,
                                             1.5422108254079407,
                                             1.6104903319492543,
                                             1.681792830507429,
                                             1.7562521603732995,
                                             1.8340080864093424,
                                             1.9152065613971474};
#endif

//: kg_exp_REAL; FLOATS
KG_INLINE kg_REAL kg_exp_REAL(kg_REAL x) {
    x = kg_within_REAL(x, WIDTH == 32 ? 128 : 768);
#if KG_X86 == 512
    /* n keeps a few bits of its fraction, whose power two registers hold. That leaves far less to the series. */
    const kg_REAL large = kg_all_REAL((ITEM)0x1.8pDIGITS / (2 * kg_lanes_WIDTH()));
    const kg_REAL sum = kg_settled_REAL(kg_mad_REAL(x, kg_all_REAL((ITEM)1.4426950408889634), large));
    const kg_REAL n = sum - large, r = kg_less_ln2_REAL(x, n);
    const kg_REAL root = _mm512_permutex2var_SUFFIX(_mm512_loadu_SUFFIX(kg_roots_of_two_REAL), (__m512i)sum,
                                                    _mm512_loadu_SUFFIX(kg_roots_of_two_REAL + kg_lanes_WIDTH()));
    return _mm512_scalef_SUFFIX(kg_mad_REAL(root * r, kg_series_REAL(r, 1, 1, WIDTH == 32 ? 3 : 7), root), n);
#else
    const kg_whole_REAL n = kg_nearest_REAL(x, 1.4426950408889634);
    return kg_scaled_exp_REAL(n, kg_less_ln2_REAL(x, n.real));
#endif
}

//: kg_exp2_REAL; FLOATS
KG_INLINE kg_REAL kg_exp2_REAL(kg_REAL x) {
    x = kg_within_REAL(x, BIAS + 64);
    const kg_whole_REAL n = kg_nearest_REAL(x, 1);
    return kg_scaled_exp_REAL(n, (x - n.real) * (ITEM)0.6931471805599453);
}

//: kg_expm1_REAL; FLOATS
KG_INLINE kg_REAL kg_expm1_REAL(kg_REAL x) {
    x = kg_lesser_REAL(kg_all_REAL(WIDTH == 32 ? 89 : 710), kg_greater_REAL(kg_all_REAL(-64), x));
    const kg_whole_REAL n = kg_nearest_REAL(x, 1.4426950408889634);
    /* Half of 2^n, since the whole may be out of range. */
    const kg_REAL r = kg_less_ln2_REAL(x, n.real), scale = (kg_REAL)((n.bits + (BIAS - 1)) << DIGITS);
    const kg_REAL excess = kg_mad_REAL(r * r, kg_series_REAL(r, 2, 1, WIDTH == 32 ? 8 : 13), r);
    return kg_select_REAL((kg_MASK)(kg_fabs_REAL(x) < (ITEM)0x1p-60), x,
                          2 * kg_mad_REAL(excess, scale, scale - (ITEM)0.5));
}

//: kg_tanh_REAL; FLOATS
KG_INLINE kg_REAL kg_tanh_REAL(kg_REAL x) {
    const kg_REAL twice = 2 * kg_lesser_REAL(kg_all_REAL(20), kg_fabs_REAL(x));
    const kg_whole_REAL n = kg_nearest_REAL(twice, 1.4426950408889634);
    const kg_REAL r = kg_less_ln2_REAL(twice, n.real), scale = (kg_REAL)((n.bits + BIAS) << DIGITS);
    const kg_REAL excess =
        kg_mad_REAL(kg_mad_REAL(r * r, kg_series_REAL(r, 2, 1, WIDTH == 32 ? 8 : 13), r), scale, scale - 1);
    return kg_copysign_REAL(excess / (excess + 2), x);
}

//: kg_logarithm_REAL kg_log_parts_REAL; FLOATS
/* twos * ln(2) + rest, where |rest| <= ln(2) / 2. */
typedef struct {
    kg_REAL twos, rest;
} kg_logarithm_REAL;

KG_INLINE kg_logarithm_REAL kg_log_parts_REAL(kg_REAL x) {
    const kg_MASK is_tiny = (kg_MASK)(x < (ITEM)0x1p-100);
    const kg_BITS least = (kg_BITS)kg_all_REAL((ITEM)0.7071067811865476),
                  large = (kg_BITS)kg_all_REAL((ITEM)0x1pDIGITS);
    const kg_BITS bits = (kg_BITS)kg_select_REAL(is_tiny, x * (ITEM)0x1p64, x) + ((kg_BITS)kg_all_REAL(1) - least);
    const kg_REAL twos =
        (kg_REAL)((bits >> DIGITS | large) + (~(kg_BITS)is_tiny & 64)) - (ITEM)(0x1pDIGITS + BIAS + 64);
    /* ln(1 + f) = 2 atanh(s) */
    const kg_REAL f = (kg_REAL)((bits << (WIDTH - DIGITS) >> (WIDTH - DIGITS)) + least) - 1, s = f / (f + 2),
                  square = s * s;
    kg_REAL sum = kg_all_REAL((ITEM)(2.0 / (WIDTH == 32 ? 9 : 19)));
    KG_UNROLL
    for (int k = WIDTH == 32 ? 7 : 17; k > 1; k -= 2) sum = kg_mad_REAL(sum, square, kg_all_REAL((ITEM)(2.0 / k)));
    const kg_REAL rest = kg_mad_REAL(s, kg_mad_REAL(sum, square, -f), f), infinity = kg_all_REAL((ITEM)INFINITY);
    const kg_REAL special = kg_select_REAL((kg_MASK)(x == 0), -infinity, (kg_REAL)((kg_MASK)x | (kg_MASK)(x < 0)));
    return (kg_logarithm_REAL){twos, kg_select_REAL((kg_MASK)(x > 0) & (kg_MASK)(x < infinity), rest, special)};
}

//: kg_log_REAL; FLOATS
KG_INLINE kg_REAL kg_log_REAL(kg_REAL x) {
    const kg_logarithm_REAL parts = kg_log_parts_REAL(x);
    return kg_less_ln2_REAL(parts.rest, -parts.twos);
}

//: kg_log1p_REAL; FLOATS
/* What rounding takes from 1 + x is put back along the logarithm's slope. */
KG_INLINE kg_REAL kg_log1p_REAL(kg_REAL x) {
    x = kg_opaque_REAL(x);
    const kg_REAL sum = kg_opaque_REAL(1 + x), lost = x - kg_opaque_REAL(sum - 1), rough = kg_log_REAL(sum);
    const kg_MASK is_finite = (kg_MASK)(kg_fabs_REAL(rough) < (ITEM)INFINITY);
    return kg_copysign_REAL(kg_select_REAL(is_finite, rough + lost / sum, rough), x);
}

//: kg_log2_REAL; FLOATS
KG_INLINE kg_REAL kg_log2_REAL(kg_REAL x) {
    const kg_logarithm_REAL parts = kg_log_parts_REAL(x);
    return kg_mad_REAL(parts.rest, kg_all_REAL((ITEM)1.4426950408889634), parts.twos);
}

//: kg_cbrt_REAL; FLOATS
/* By way of the logarithm, and then one step of Newton's. */
KG_INLINE kg_REAL kg_cbrt_REAL(kg_REAL x) {
    const kg_REAL size = kg_fabs_REAL(x), third = kg_all_REAL((ITEM)(1.0 / 3));
    const kg_logarithm_REAL parts = kg_log_parts_REAL(size);
    const kg_whole_REAL n = kg_nearest_REAL(parts.twos, 1.0 / 3);
    const kg_REAL root =
        kg_scaled_exp_REAL(n, kg_less_REAL(parts.rest, 3 * n.real - parts.twos, 0.6931471805599453) * third);
    const kg_REAL better = kg_mad_REAL(size / (root * root) - root, third, root);
    return kg_select_REAL((kg_MASK)(size > 0) & (kg_MASK)(size < (ITEM)INFINITY), kg_copysign_REAL(better, x), x);
}

//: kg_NAME_where_REAL; FLOATS; NAME=sin|cos|tan|sinh|cosh
static __attribute__((noinline, cold)) kg_REAL kg_NAME_where_REAL(kg_MASK wanted, kg_REAL x, kg_REAL results) {
    for (int k = 0; k < kg_lanes_WIDTH(); k++)
        if (wanted[k]) results[k] = LIBM(NAME)(x[k]);
    return results;
}

//: kg_NAME_where_REAL; FLOATS; NAME=pow|atan2
static __attribute__((noinline, cold)) kg_REAL kg_NAME_where_REAL(kg_MASK wanted, kg_REAL x, kg_REAL y,
                                                                  kg_REAL results) {
    for (int k = 0; k < kg_lanes_WIDTH(); k++)
        if (wanted[k]) results[k] = LIBM(NAME)(x[k], y[k]);
    return results;
}

//: kg_pow_REAL; FLOATS
/* The logarithm's error grows with the exponent, so that must be small. */
KG_INLINE kg_REAL kg_pow_REAL(kg_REAL x, kg_REAL y) {
    const kg_logarithm_REAL parts = kg_log_parts_REAL(x);
    const kg_REAL y_high = (kg_REAL)((kg_BITS)y >> 12 << 12), twos = y_high * parts.twos;
    const kg_REAL rest = kg_mad_REAL(y * (ITEM)1.4426950408889634, parts.rest, (y - y_high) * parts.twos);
    const kg_whole_REAL n = kg_nearest_REAL(twos + rest, 1);
    const kg_REAL result = kg_scaled_exp_REAL(n, (twos - n.real + rest) * (ITEM)0.6931471805599453);
    const kg_MASK is_hard = ~((kg_MASK)(kg_fabs_REAL(y) <= 8) & (kg_MASK)(kg_fabs_REAL(n.real) < BIAS));
    return kg_any_MASK(is_hard) ? kg_pow_where_REAL(is_hard, x, y, result) : result;
}

//: kg_angle_REAL kg_reduce_angle_REAL; FLOATS
/* Quarter turns, and the sine and cosine of what is left. */
typedef struct {
    kg_BITS quarters;
    kg_REAL sine, cosine;
    kg_MASK is_hard; /* the angle is large, or so near a quarter turn that too few digits are left */
} kg_angle_REAL;

KG_INLINE kg_angle_REAL kg_reduce_angle_REAL(kg_REAL x) {
    const kg_whole_REAL n = kg_nearest_REAL(x, 0.6366197723675814);
    kg_REAL r = kg_less_REAL(x, n.real, WIDTH == 32 ? 0x1.92p0 : 0x1.921fb544p0);
    r = kg_less_REAL(r, n.real, WIDTH == 32 ? 0x1.fb4p-12 : 0x1.0b4611a6p-34);
    r = kg_less_REAL(r, n.real, WIDTH == 32 ? 0x1.444p-24 : 0x1.3198a2e037073p-69);
    if (WIDTH == 32) r = kg_less_REAL(r, n.real, 0x1.68c234c4c6629p-39);
    const kg_REAL size = kg_fabs_REAL(x), square = -r * r;
    return (kg_angle_REAL){n.bits, r * kg_series_REAL(square, 1, 2, WIDTH == 32 ? 9 : 15),
                           kg_series_REAL(square, 0, 2, WIDTH == 32 ? 8 : 16),
                           (kg_MASK)(size > (WIDTH == 32 ? 12000 : 1500000)) |
                               (kg_MASK)(kg_fabs_REAL(r) < size * (ITEM)(WIDTH == 32 ? 0x1p-34 : 0x1p-64))};
}

//: kg_NAME_REAL; FLOATS; NAME,AHEAD=sin,0|cos,1
KG_INLINE kg_REAL kg_NAME_REAL(kg_REAL x) {
    const kg_angle_REAL angle = kg_reduce_angle_REAL(x);
    const kg_BITS quarters = angle.quarters + AHEAD;
    const kg_REAL size = kg_select_REAL((kg_MASK) - (quarters & 1), angle.cosine, angle.sine);
    const kg_REAL result = (kg_REAL)((kg_BITS)size ^ (quarters & 2) << (WIDTH - 2));
    return kg_any_MASK(angle.is_hard) ? kg_NAME_where_REAL(angle.is_hard, x, result) : result;
}

//: kg_tan_REAL; FLOATS
KG_INLINE kg_REAL kg_tan_REAL(kg_REAL x) {
    const kg_angle_REAL angle = kg_reduce_angle_REAL(x);
    const kg_MASK is_odd = (kg_MASK) - (angle.quarters & 1);
    const kg_REAL result =
        kg_select_REAL(is_odd, -angle.cosine, angle.sine) / kg_select_REAL(is_odd, angle.sine, angle.cosine);
    return kg_any_MASK(angle.is_hard) ? kg_tan_where_REAL(angle.is_hard, x, result) : result;
}

//: kg_atan2_REAL; FLOATS
/* From the nearest eighth of a turn. */
KG_INLINE kg_REAL kg_atan2_REAL(kg_REAL y, kg_REAL x) {
    const kg_REAL up = kg_fabs_REAL(y), along = kg_fabs_REAL(x), zero = kg_all_REAL(0);
    const kg_REAL small = kg_lesser_REAL(up, along), large = kg_greater_REAL(up, along);
    const kg_MASK is_diagonal = (kg_MASK)(small > large * (ITEM)0.4142), is_steep = (kg_MASK)(up > along);
    const kg_REAL over = kg_select_REAL(is_diagonal, large + small, large);
    const kg_REAL slope =
        kg_select_REAL(is_diagonal, small - large, small) / kg_select_REAL((kg_MASK)(over == 0), zero + 1, over);
    const kg_MASK is_behind = (kg_MASK)((kg_MASK)x < 0);
    const kg_REAL square = slope * slope, rest = kg_mad_REAL(kg_atan_polynomial_REAL(square) * square, slope, slope);
    kg_REAL eighths = kg_select_REAL(is_diagonal, zero + 1, kg_select_REAL(is_steep, zero + 2, zero));
    eighths = kg_select_REAL(is_behind, 4 - eighths, eighths);
    const kg_REAL part = kg_less_REAL(kg_select_REAL(is_steep ^ is_behind, -rest, rest), eighths,
                                      WIDTH == 32 ? 2.1855695e-8 : -3.061616997868383e-17);
    const kg_REAL result = kg_copysign_REAL(kg_less_REAL(part, eighths, -0.7853981633974483), y);
    const kg_MASK is_hard =
        ~(kg_MASK)(up + along < (ITEM)INFINITY) | ((kg_MASK)(large < (ITEM)0x1p-100) & (kg_MASK)(large > 0));
    return kg_any_MASK(is_hard) ? kg_atan2_where_REAL(is_hard, y, x, result) : result;
}

//: kg_atan_REAL; FLOATS
KG_INLINE kg_REAL kg_atan_REAL(kg_REAL x) { return kg_atan2_REAL(x, kg_all_REAL(1)); }

//: kg_asin_REAL; FLOATS
KG_INLINE kg_REAL kg_asin_REAL(kg_REAL x) { return kg_atan2_REAL(x, kg_sqrt_REAL((1 - x) * (1 + x))); }

//: kg_acos_REAL; FLOATS
KG_INLINE kg_REAL kg_acos_REAL(kg_REAL x) { return kg_atan2_REAL(kg_sqrt_REAL((1 - x) * (1 + x)), x); }

//: kg_hypot_REAL; FLOATS
/* Scaled, so that the squares stay in range. */
KG_INLINE kg_REAL kg_hypot_REAL(kg_REAL x, kg_REAL y) {
    const ITEM edge = WIDTH == 32 ? 0x1p50 : 0x1p500, factor = WIDTH == 32 ? 0x1p90 : 0x1p700;
    const kg_REAL large = kg_fmax_REAL(kg_fabs_REAL(x), kg_fabs_REAL(y)), one = kg_all_REAL(1);
    const kg_MASK is_huge = (kg_MASK)(large > edge), is_tiny = (kg_MASK)(large < 1 / edge);
    const kg_REAL scale = kg_select_REAL(is_huge, one / factor, kg_select_REAL(is_tiny, one * factor, one));
    const kg_REAL back = kg_select_REAL(is_huge, one * factor, kg_select_REAL(is_tiny, one / factor, one));
    const kg_REAL a = x * scale, b = y * scale;
    return kg_select_REAL((kg_MASK)(large == (ITEM)INFINITY), large, kg_sqrt_REAL(kg_mad_REAL(a, a, b * b)) * back);
}

//: kg_sinh_REAL; FLOATS
KG_INLINE kg_REAL kg_sinh_REAL(kg_REAL x) {
    const kg_REAL excess = kg_expm1_REAL(kg_fabs_REAL(x));
    const kg_REAL result = kg_copysign_REAL((excess + excess / (excess + 1)) * (ITEM)0.5, x);
    const kg_MASK is_hard = (kg_MASK)(excess == (ITEM)INFINITY);
    return kg_any_MASK(is_hard) ? kg_sinh_where_REAL(is_hard, x, result) : result;
}

//: kg_cosh_REAL; FLOATS
KG_INLINE kg_REAL kg_cosh_REAL(kg_REAL x) {
    const kg_REAL power = kg_exp_REAL(kg_fabs_REAL(x)), result = (power + 1 / power) * (ITEM)0.5;
    const kg_MASK is_hard = (kg_MASK)(power == (ITEM)INFINITY);
    return kg_any_MASK(is_hard) ? kg_cosh_where_REAL(is_hard, x, result) : result;
}

//: kg_erf_REAL; FLOATS
KG_INLINE kg_REAL kg_erf_REAL(kg_REAL x) {
    const kg_REAL size = kg_lesser_REAL(kg_all_REAL(WIDTH == 32 ? 4 : 6), kg_fabs_REAL(x));
    return kg_copysign_REAL(kg_expm1_REAL(-size * kg_erf_polynomial_REAL(size)), x);
}
