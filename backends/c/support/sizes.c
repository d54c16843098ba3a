/* Arithmetic on sizes, for launchers and for a CPU's tasks. */

//: KG_LARGEST
/* No size, stride or buffer is larger, so that sums of a few cannot overflow. */
#define KG_LARGEST ((int64_t)1 << 48)

//: kg_product
/* Of sizes; above KG_LARGEST it stops growing. */
static inline int64_t kg_product(int64_t a, int64_t b) {
    if ((a | b) >> 24 == 0) return a * b;
    return b > 0 && a > KG_LARGEST / b ? KG_LARGEST + 1 : a * b;
}

//: kg_length
/* Of a range; above KG_LARGEST it stops growing. */
static inline int64_t kg_length(int64_t begin, int64_t end) {
    const uint64_t length = end > begin ? (uint64_t)end - (uint64_t)begin : 0;
    return length > (uint64_t)KG_LARGEST ? KG_LARGEST + 1 : (int64_t)length;
}
