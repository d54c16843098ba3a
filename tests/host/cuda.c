/* What only CUDA's launcher does. */
#include "harness.h"

/* Gives what the launch gave. */
static kg_status replay_thrice(const m_reverse_cuda_args* args) {
    cudaGraph_t graph = NULL;
    cudaGraphExec_t ready = NULL;
    CHECK(cudaStreamBeginCapture(kgenc_queue, cudaStreamCaptureModeGlobal) == cudaSuccess);
    const kg_status status = m_reverse_cuda(handle, args);
    CHECK(cudaStreamEndCapture(kgenc_queue, &graph) == cudaSuccess &&
          cudaGraphInstantiate(&ready, graph, 0) == cudaSuccess);
    for (int k = 0; k < 3; k++) CHECK(cudaGraphLaunch(ready, kgenc_queue) == cudaSuccess);
    CHECK(m_cuda_finish(handle) == KG_OK);
    cudaGraphExecDestroy(ready), cudaGraphDestroy(graph);
    return status;
}

static void captures_a_first_launch(void) {
    void *x = counting(100), *scratch = counting(256);
    ARGS(reverse, 100);
    BIND(x, x, 0, 4);
    FAILS(replay_thrice(&args), KG_REFUSED, "set_scratch");
    CHECK(m_cuda_set_scratch(handle, scratch, m_reverse_cuda_scratch(handle, &args)) == KG_OK);
    CHECK(replay_thrice(&args) == KG_OK && element(x, 0) == 99 && m_cuda_set_scratch(handle, NULL, 0) == KG_OK);
    kgenc_release(x), kgenc_release(scratch);
}

static void moves_between_streams(void) {
    void* x = counting(4);
    cudaStream_t other = NULL;
    CHECK(cudaStreamCreateWithFlags(&other, cudaStreamNonBlocking) == cudaSuccess);
    ARGS(saxpy, 4);
    args.a = 1, args.x = args.y = (float*)x;
    for (int k = 0; k < 10; k++)
        CHECK(LAUNCH(saxpy) == KG_OK && m_cuda_set_stream(handle, k % 2 ? kgenc_queue : other) == KG_OK);
    CHECK(element(x, 3) == 3 * 1024);
    cudaStreamDestroy(other), kgenc_release(x);
}

static void survives_a_failed_allocation(void) {
    void* x = counting(2);
    ARGS(reverse, (int64_t)1 << 40);
    BIND(x, x, 0, 4);
    FAILS(LAUNCH(reverse), KG_NO_MEMORY, "scratch");
    args.n = 2;
    CHECK(cudaGetLastError() == cudaSuccess && LAUNCH(reverse) == KG_OK && element(x, 0) == 1);
    kgenc_release(x);
}

int main(void) {
    start();
    captures_a_first_launch();
    moves_between_streams();
    survives_a_failed_allocation();
    stop();
    puts("passed");
}
