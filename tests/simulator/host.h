// Just enough of CUDA to run kernels on the host. Blocks run in turn. A block's threads are coroutines, which run one
// after another from barrier to barrier, so a missing barrier gives a wrong result every time.

#include <math.h>
#include <string.h>
#include <ucontext.h>

#include <functional>
#include <string>
#include <typeinfo>
#include <utility>
#include <vector>

#define __global__
#define __device__
#define __shared__ static

static struct { unsigned x; } threadIdx, blockIdx, blockDim, gridDim;
static ucontext_t scheduler;
static std::vector<ucontext_t> threads;
static std::function<void()> body;
static unsigned finished;

static void __syncthreads() { swapcontext(&threads[threadIdx.x], &scheduler); }
static void atomicAdd(float* at, float value) { *at += value; }
static unsigned __float_as_uint(float value) { unsigned bits; memcpy(&bits, &value, 4); return bits; }
static double __longlong_as_double(long long bits) { double value; memcpy(&value, &bits, 8); return value; }
static float __uint_as_float(unsigned bits) { float value; memcpy(&value, &bits, 4); return value; }

static void run_thread() { body(); finished++; }

// Returns 0 if some threads of a block ended while others waited at a barrier.
static int run_grid(unsigned grid, unsigned block) {
    const size_t stack = 1 << 15;
    static std::vector<char> stacks;
    stacks.resize(block * stack), threads.resize(block);
    gridDim.x = grid, blockDim.x = block;
    for (blockIdx.x = 0; blockIdx.x < grid; blockIdx.x++) {
        for (unsigned t = 0; t < block; t++) {
            getcontext(&threads[t]);
            threads[t].uc_stack.ss_sp = &stacks[t * stack], threads[t].uc_stack.ss_size = stack;
            threads[t].uc_link = &scheduler;
            makecontext(&threads[t], run_thread, 0);
        }
        for (finished = 0; finished == 0;)
            for (threadIdx.x = 0; threadIdx.x < block; threadIdx.x++) swapcontext(&scheduler, &threads[threadIdx.x]);
        if (finished != block) return 0;
    }
    return 1;
}

template <class... A, size_t... I> void prepare(void (*kernel)(A...), void** arguments, std::index_sequence<I...>) {
    body = [=] { kernel(*(A*)arguments[I]...); };
}

template <class... A> int launch(void (*kernel)(A...), unsigned grid, unsigned block, void** arguments) {
    prepare(kernel, arguments, std::index_sequence_for<A...>());
    return run_grid(grid, block);
}

template <class... A> const char* signature(void (*)(A...)) {
    static std::string names;
    return (names = ((std::string(typeid(A).name()) + " ") + ...)).c_str();
}

#define EXPORT(kernel) \
    extern "C" int launch_##kernel(unsigned grid, unsigned block, void** arguments) { \
        return launch(kernel, grid, block, arguments); \
    } \
    extern "C" const char* signature_##kernel() { return signature(kernel); }
