// Reductions within a block, whose size is a power of two up to MAX_THREADS. Every thread must call them.

#define MAX_THREADS 256
#define MAX_ORDER 16
#define LOWEST (-3.0e38f)

// Each block takes rows in turn, and its threads share a row's columns.
#define EACH_ROW(i, n) for (long long i = blockIdx.x; i < (n); i += gridDim.x)
#define EACH_COLUMN(k, m) for (long long k = threadIdx.x; k < (m); k += blockDim.x)

struct Sum {
    template <class T> __device__ T operator()(T a, T b) const { return a + b; }
};

struct Greatest {
    template <class T> __device__ T operator()(T a, T b) const { return a > b ? a : b; }
};

template <class T, class Join> __device__ T reduce(T value, Join join) {
    __shared__ T values[MAX_THREADS];
    values[threadIdx.x] = value;
    __syncthreads();
    for (unsigned half = blockDim.x / 2; half > 0; half /= 2) {
        if (threadIdx.x < half) values[threadIdx.x] = join(values[threadIdx.x], values[threadIdx.x + half]);
        __syncthreads();
    }
    T result = values[0];
    __syncthreads();  // Or the next reduction could overwrite the result before all have read it.
    return result;
}
