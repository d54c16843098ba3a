// Prints the microseconds of a small launch through kgenc's launcher, and of the same kernel launched with no checks.
#include "blas_cuda.h"
#ifdef WITH_OPENCL
#include "blas_opencl.h"
#endif

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <vector>

constexpr int length = 4096, calls = 2000, batches = 21;

__global__ void bare(const float* x, const float* y, float* z, int n) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) z[i] = 2.5f * x[i] + y[i];
}

void require(bool holds, const char* what) {
    if (holds) return;
    std::fprintf(stderr, "%s failed\n", what);
    std::exit(1);
}

/// The two take turns, so that a drift in the clocks meets both.
template <class Ours, class Bare, class Wait>
void compare(const char* target, Ours ours, Bare theirs, Wait wait) {
    const auto batch = [&](auto launch) {
        const auto start = std::chrono::steady_clock::now();
        for (int k = 0; k < calls; k++) require(launch(), "a launch");
        wait();
        return std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - start).count() / calls;
    };
    std::vector<double> times[2];
    for (int k = 0; k < batches; k++) times[0].push_back(batch(ours)), times[1].push_back(batch(theirs));
    for (auto& each : times) std::sort(each.begin(), each.end());
    std::printf("%s %.3f\nbare %s %.3f\n", target, times[0][batches / 2], target, times[1][batches / 2]);
}

void time_cuda() {
    float* memory = nullptr;
    cudaStream_t stream = nullptr;
    blas_cuda* blas = nullptr;
    require(cudaMalloc(&memory, 3 * length * sizeof(float)) == cudaSuccess &&
                cudaStreamCreate(&stream) == cudaSuccess && blas_cuda_open(&blas, stream) == KG_OK,
            "starting CUDA");
    blas_saxpy_f32_cuda_args args = blas_saxpy_f32_cuda_init(length);
    args.x = memory, args.y = memory + length, args.z = memory + 2 * length;
    compare(
        "cuda", [&] { return blas_saxpy_f32_cuda(blas, &args) == KG_OK; },
        [&] { return bare<<<length / 256, 256, 0, stream>>>(args.x, args.y, args.z, length), true; },
        [&] { cudaStreamSynchronize(stream); });
    blas_cuda_close(blas);
}

#ifdef WITH_OPENCL
void time_opencl() {
    const char* text = "kernel void bare(global const float* x, global const float* y, global float* z, int n) {"
                       "    const int i = get_global_id(0);"
                       "    if (i < n) z[i] = 2.5f * x[i] + y[i];"
                       "}";
    cl_platform_id platforms[16];
    cl_uint count = 0;
    cl_device_id device = nullptr;
    clGetPlatformIDs(16, platforms, &count);
    for (cl_uint k = 0; k < count && !device; k++)
        clGetDeviceIDs(platforms[k], CL_DEVICE_TYPE_GPU, 1, &device, nullptr);
    require(device != nullptr, "finding an OpenCL GPU");
    cl_context context = clCreateContext(nullptr, 1, &device, nullptr, nullptr, nullptr);
    cl_command_queue queue = clCreateCommandQueue(context, device, 0, nullptr);
    cl_program program = clCreateProgramWithSource(context, 1, &text, nullptr, nullptr);
    blas_opencl* blas = nullptr;
    require(clBuildProgram(program, 1, &device, "", nullptr, nullptr) == CL_SUCCESS &&
                blas_opencl_open(&blas, queue) == KG_OK,
            "starting OpenCL");
    cl_kernel kernel = clCreateKernel(program, "bare", nullptr);
    cl_mem buffers[3];
    for (cl_mem& buffer : buffers)
        buffer = clCreateBuffer(context, CL_MEM_READ_WRITE, length * sizeof(float), nullptr, nullptr);
    blas_saxpy_f32_opencl_args args = blas_saxpy_f32_opencl_init(length);
    args.x.mem = buffers[0], args.y.mem = buffers[1], args.z.mem = buffers[2];
    const auto unchecked = [&] {
        const size_t all = length, group = 256;
        for (cl_uint k = 0; k < 3; k++) clSetKernelArg(kernel, k, sizeof(cl_mem), &buffers[k]);
        clSetKernelArg(kernel, 3, sizeof length, &length);
        return clEnqueueNDRangeKernel(queue, kernel, 1, nullptr, &all, &group, 0, nullptr, nullptr) == CL_SUCCESS;
    };
    compare(
        "opencl", [&] { return blas_saxpy_f32_opencl(blas, &args) == KG_OK; }, unchecked, [&] { clFinish(queue); });
    blas_opencl_close(blas);
}
#endif

int main() {
    time_cuda();
#ifdef WITH_OPENCL
    time_opencl();
#endif
}
