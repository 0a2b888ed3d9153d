// Kernels on the entries and fibers of tensors. `indices` is order x count, as in a chunk.

#define RUN 128

// The low-rank pass for one axis: sums[index on `axis`] += value * (outer product of the other axes' factor rows).
// A thread owns one column of the sums and walks a run of sorted entries, so it writes only when the index changes.
// The factor of axis d has ranks[d] columns, and starts at offsets[d] of `factors`.
extern "C" __global__ void contract(const int* indices, const float* values, long long count, int order, int axis,
                                    const float* factors, const long long* offsets, const long long* ranks,
                                    long long width, float* sums) {
    long long tasks = (count + RUN - 1) / RUN * width;
    for (long long task = blockIdx.x * (long long)blockDim.x + threadIdx.x; task < tasks;
         task += gridDim.x * (long long)blockDim.x) {
        long long column = task % width, first = task / width * RUN, rest = column;
        int start[MAX_ORDER], rank[MAX_ORDER];
#pragma unroll
        for (int d = MAX_ORDER - 1; d >= 0; d--) {
            if (d >= order || d == axis) continue;
            rank[d] = (int)ranks[d];
            start[d] = (int)(offsets[d] + rest % rank[d]);
            rest /= rank[d];
        }
        int row = indices[axis * count + first];
        float sum = 0;
        for (long long e = first; e < first + RUN && e < count; e++) {
            float product = values[e];
#pragma unroll
            for (int d = 0; d < MAX_ORDER; d++) {
                if (d >= order) break;
                if (d != axis) product *= factors[start[d] + indices[d * count + e] * rank[d]];
            }
            if (indices[axis * count + e] != row) {
                atomicAdd(sums + row * width + column, sum);
                row = indices[axis * count + e];
                sum = 0;
            }
            sum += product;
        }
        atomicAdd(sums + row * width + column, sum);
    }
}

// The number of each entry's tuple on `axes` in the table that kernels/tuples.py builds, or -1.
extern "C" __global__ void find(const int* indices, long long count, const long long* axes, int width,
                                const int* slots, long long size, const int* rows, const unsigned long long* lengths,
                                int direct, unsigned long long golden, int* numbers) {
    for (long long e = blockIdx.x * (long long)blockDim.x + threadIdx.x; e < count;
         e += gridDim.x * (long long)blockDim.x) {
        unsigned long long slot = 0;
        for (int d = 0; d < width; d++) slot = slot * (direct ? lengths[d] : golden) + indices[axes[d] * count + e];
        if (!direct) {
            for (slot = ((slot ^ slot >> 32) * golden >> 32) & (size - 1); slots[slot] >= 0; slot = (slot + 1) & (size - 1)) {
                bool same = true;
                for (int d = 0; d < width; d++)
                    same &= rows[(long long)slots[slot] * width + d] == indices[axes[d] * count + e];
                if (same) break;
            }
        }
        numbers[e] = slots[slot];
    }
}

// out[i, c] = sum over f of unfolding[i, f] * product over d of matrix_d[fibers[d, f], columns[d, c]].
// Matrix d starts at the address matrices[d], and has strides[d] columns.
extern "C" __global__ void unfolded_product(const long long* indptr, const int* indices, const float* data, long long n,
                                            const int* fibers, long long fiber_count, int depth,
                                            const unsigned long long* matrices, const long long* strides,
                                            const int* columns, long long m, float* out) {
    // Neighbouring blocks take the same columns of different rows, so a hub's row is shared among many.
    EACH_ROW(tile, n * ((m + blockDim.x - 1) / blockDim.x)) {
        long long i = tile % n, c = tile / n * blockDim.x + threadIdx.x;
        if (c >= m) continue;
        float sum = 0;
        for (long long e = indptr[i]; e < indptr[i + 1]; e++) {
            float product = data[e];
            for (int d = 0; d < depth; d++)
                product *= ((const float*)matrices[d])[fibers[d * fiber_count + indices[e]] * strides[d] + columns[d * m + c]];
            sum += product;
        }
        out[i * m + c] = sum;
    }
}

// out += left @ right. cuSPARSE's product takes memory for every term, and fails or returns zeros past some billions.
// The entries of a row of `left` go in turn, so the sums have a fixed order.
extern "C" __global__ void add_product(const long long* left_indptr, const int* left_indices, const float* left_data,
                                       const long long* right_indptr, const int* right_indices, const float* right_data,
                                       long long n, long long m, float* out) {
    EACH_ROW(i, n) for (long long a = left_indptr[i]; a < left_indptr[i + 1]; a++) {
        long long first = right_indptr[left_indices[a]];
        EACH_COLUMN(b, right_indptr[left_indices[a] + 1] - first)
            atomicAdd(out + i * m + right_indices[first + b], left_data[a] * right_data[first + b]);
        __syncthreads();
    }
}

#define TILE 16

// out[i, k] = sum over s of |source[s, i] - target[s, k]|. A thread keeps TILE rows of one column in registers.
extern "C" __global__ void absolute_distances(const float* source, const float* target, long long samples, long long n,
                                              long long m, float* out) {
    __shared__ float staged[TILE][TILE];
    long long bands = (n + TILE - 1) / TILE;
    EACH_ROW(tile, bands * ((m + blockDim.x - 1) / blockDim.x)) {
        long long top = tile % bands * TILE, k = tile / bands * blockDim.x + threadIdx.x;
        float sums[TILE] = {};
        for (long long first = 0; first < samples; first += TILE) {
            EACH_COLUMN(at, TILE * TILE) {
                long long s = first + at / TILE, i = top + at % TILE;
                staged[at / TILE][at % TILE] = s < samples && i < n ? source[s * n + i] : 0.0f;
            }
            __syncthreads();
            for (int s = 0; s < TILE && first + s < samples && k < m; s++) {
                float y = target[(first + s) * m + k];
#pragma unroll
                for (int r = 0; r < TILE; r++) sums[r] += fabsf(staged[s][r] - y);
            }
            __syncthreads();
        }
#pragma unroll
        for (int r = 0; r < TILE; r++)
            if (top + r < n && k < m) out[(top + r) * m + k] = sums[r];
    }
}
