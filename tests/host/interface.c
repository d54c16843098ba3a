/* What every target's launcher promises. */
#include "harness.h"

static void refuses_and_changes_nothing(void) {
    void *a = counting(24), *b = counting(24);
    ARGS(transpose, 4, 6);
    BIND(b, b, 0, 4);
    FAILS(LAUNCH(transpose), KG_REFUSED, "a is null");
    BIND(a, b, 0, 4);
    FAILS(LAUNCH(transpose), KG_REFUSED, "b is written, and shares memory with a");
    BIND(a, a, 0, 4);
    args.m = -1;
    FAILS(LAUNCH(transpose), KG_REFUSED, "m is -1");
    args.m = INT64_MAX;
    FAILS(LAUNCH(transpose), KG_REFUSED, "too large");
    args.m = 4;
    args.a_stride[0] = 0;
    FAILS(LAUNCH(transpose), KG_REFUSED, "stride 0 of a is 0");
    args.a_stride[0] = 5;
    FAILS(LAUNCH(transpose), KG_REFUSED, "the rows of a overlap");
    args.a_stride[0] = 6;
    args.b_stride[0] = KG_BROADCAST;
    FAILS(LAUNCH(transpose), KG_REFUSED, "b is written");
    FAILS(KERNEL(transpose, )(handle, NULL), KG_REFUSED, "null");
    CHECK(element(b, 1) == 1);
    args.b_stride[0] = 4;
    CHECK(LAUNCH(transpose) == KG_OK && element(b, 1) == 6);
    kgenc_release(a), kgenc_release(b);
}

static void shares_memory_where_that_is_safe(void) {
    void* all = counting(32);
    ARGS(add, 4, 4);
    /* The left half gains the first row of the right half. `spare` is not used, so it stays null. */
    BIND(a, all, 0, 4);
    BIND(c, all, 0, 4);
    BIND(b, all, 4, 4);
    args.a_stride[0] = args.c_stride[0] = 8;
    args.b_stride[0] = KG_BROADCAST;
    CHECK(LAUNCH(add) == KG_OK && element(all, 25) == 25 + 5 && element(all, 28) == 28);
    BIND(a, all, 1, 4);
    FAILS(LAUNCH(add), KG_REFUSED, "shares memory");
    kgenc_release(all);
}

static void launches_nothing_for_no_points(void) {
    ARGS(add, 3, 0);
    CHECK(LAUNCH(add) == KG_OK && HANDLE(_finish)(handle) == KG_OK);
}

static void pads_and_aligns(void) {
    ARGS(add, 3, 33);
    CHECK(KERNEL(add, _pad_c)(&args, 128) == 3 * 64 && args.c_stride[0] == 64 && args.a_stride[0] == 33);
    void* blocks[1000];
    for (int k = 0; k < 1000; k++) CHECK((blocks[k] = kg_aligned_alloc(128, k + 1)) && (uintptr_t)blocks[k] % 128 == 0);
    for (int k = 0; k < 1000; k++) kg_aligned_free(blocks[k]);
    CHECK(!kg_aligned_alloc(96, 8) && !kg_aligned_alloc(128, SIZE_MAX));
}

static void uses_the_callers_scratch(void) {
    void *x = counting(100), *scratch = counting(256);
    ARGS(reverse, 100);
    const size_t bytes = KERNEL(reverse, _scratch)(handle, &args);
    CHECK(bytes >= 400 && bytes <= 1024);
    BIND(x, x, 0, 4);
    CHECK(HANDLE(_set_scratch)(handle, SCRATCH scratch, 16) == KG_OK);
    CHECK(LAUNCH(reverse) != KG_OK && strstr(HANDLE(_error)(handle), "scratch") && element(x, 0) == 0);
    CHECK(HANDLE(_set_scratch)(handle, SCRATCH scratch, bytes) == KG_OK && LAUNCH(reverse) == KG_OK &&
          element(x, 0) == 99);
    CHECK(LAUNCH(reverse) == KG_OK && element(scratch, 0) == 99);
    CHECK(HANDLE(_set_scratch)(handle, NULL, 0) == KG_OK && LAUNCH(reverse) == KG_OK && element(x, 0) == 99);
    args.n = 99;
    FAILS(LAUNCH(reverse), KG_REFUSED, "n % 2 == 0");
    kgenc_release(x), kgenc_release(scratch);
}

static void reports_a_fault_once(void) {
    const int32_t places[2] = {1, 4};
    void *x = counting(4), *at = counting(2), *y = counting(2);
    float waited = 0;
    ARGS(gather, 4, 2);
    BIND(x, x, 0, 4);
    BIND(at, at, 0, 4);
    BIND(y, y, 0, 4);
    CHECK(!kgenc_upload(at, places, sizeof places) && LAUNCH(gather) == KG_OK);
    FAILS(HANDLE(_finish)(handle), KG_FAULT, "gather: m.kg:7");
    CHECK(HANDLE(_finish)(handle) == KG_OK && LAUNCH(gather) == KG_OK && !kgenc_download(&waited, y, sizeof waited));
    FAILS(HANDLE(_poll)(handle), KG_FAULT, "an index is outside x");
    CHECK(HANDLE(_poll)(handle) == KG_OK && HANDLE(_finish)(handle) == KG_OK);
    kgenc_release(x), kgenc_release(at), kgenc_release(y);
}

static int64_t matches(void* memory, int64_t offset, int64_t length, uint8_t value) {
    void* total = counting(2);
    int64_t found = 0;
    ARGS(count, length);
    args.value = value;
    BIND(x, memory, offset, 1);
    BIND(matches, total, 0, 8);
    CHECK(LAUNCH(count) == KG_OK && HANDLE(_finish)(handle) == KG_OK && !kgenc_download(&found, total, sizeof found));
    kgenc_release(total);
    return found;
}

static void counts_past_32_bits(void) {
    const int64_t length = ((int64_t)1 << 32) + 5, stride = ((int64_t)1 << 31) + 1;
    void* memory = NULL;
    CHECK(!kgenc_allocate((size_t)length, &memory));
    {
        ARGS(fill, length);
        args.value = 7;
        BIND(x, memory, 0, 1);
        CHECK(LAUNCH(fill) == KG_OK && matches(memory, 0, length, 7) == length);
    }
    ARGS(fill_rows, 3, 2);
    args.value = 9;
    args.x_stride[0] = stride;
    BIND(x, memory, 0, 1);
    CHECK(LAUNCH(fill_rows) == KG_OK);
    for (int row = 0; row < 3; row++) CHECK(matches(memory, row * stride, 3, 9) == 2);
    kgenc_release(memory);
}

/* Takes "large", or nothing. */
int main(int count, char** words) {
    start();
    if (count > 1 && strcmp(words[1], "large") == 0) {
        counts_past_32_bits();
    } else {
        refuses_and_changes_nothing();
        shares_memory_where_that_is_safe();
        launches_nothing_for_no_points();
        pads_and_aligns();
        uses_the_callers_scratch();
        reports_a_fault_once();
    }
    stop();
    puts("passed");
}
