// Kernels on a dense n x m plan. kernels/sinkhorn.py and kernels/draws.py define what each computes.
// Column sums go to a row of `partial` for each block, so that they do not depend on the order in which blocks run.

extern "C" __global__ void weigh(float* gain, const float* plan, long long n, long long m, int relative,
                                 const float* source_energy, const float* target_energy, const float* prices,
                                 float* inner, float* means, float* squares, float* partial) {
    EACH_ROW(i, n) {
        float* g = gain + i * m;
        const float* t = plan + i * m;
        float mass = 0, plain = 0, dot = 0, spread = 0;
        EACH_COLUMN(k, m) {
            float x = g[k];
            mass += t[k];
            plain += t[k] * x;
            if (relative) g[k] = x *= sqrtf(2.0f / (source_energy[i] + target_energy[k]));
            dot += t[k] * (x - prices[k]);
        }
        mass = reduce(mass, Sum());
        plain = reduce(plain, Sum());
        dot = reduce(dot, Sum());
        float mean = mass > 0 ? dot / mass : 0.0f;
        EACH_COLUMN(k, m) {
            float excess = g[k] - prices[k] - mean;
            partial[blockIdx.x * m + k] += t[k] * excess;
            spread += t[k] * excess * excess;
        }
        spread = reduce(spread, Sum());
        if (threadIdx.x == 0) inner[i] = plain, means[i] = mean, squares[i] = spread;
    }
}

extern "C" __global__ void ascend(float* logits, float* gain, long long n, long long m, float step, const float* means,
                                  const float* shift, float lowest, float* tops) {
    EACH_ROW(i, n) {
        float *row = logits + i * m, *g = gain + i * m, top = LOWEST;
        EACH_COLUMN(k, m) {
            row[k] += step * (g[k] - means[i]) + shift[k];
            top = fmaxf(top, row[k]);
        }
        top = reduce(top, Greatest());
        EACH_COLUMN(k, m) {
            row[k] = fmaxf(row[k] - top, lowest);
            g[k] = expf(row[k]);
        }
        if (threadIdx.x == 0) tops[i] = top;
    }
}

// One Sinkhorn iteration. Four rows are read for their sums, and again, while still in cache, for the columns'.
extern "C" __global__ void sweep(const float* matrix, long long n, long long m, const float* weights, const float* v,
                                 float* u, float* partial) {
    EACH_ROW(group, (n + 3) / 4) {
        const float* rows[4];
        float scales[4];
#pragma unroll
        for (int r = 0; r < 4; r++) {
            rows[r] = matrix + (4 * group + r < n ? 4 * group + r : n - 1) * m;
            scales[r] = 0;
        }
#pragma unroll 4
        EACH_COLUMN(k, m) {
#pragma unroll
            for (int r = 0; r < 4; r++) scales[r] += rows[r][k] * v[k];
        }
#pragma unroll
        for (int r = 0; r < 4; r++) {
            long long i = 4 * group + r;
            float total = reduce(scales[r], Sum());
            scales[r] = i < n ? weights[i] / fmaxf(total, 1e-30f) : 0.0f;
            if (threadIdx.x == 0 && i < n) u[i] = scales[r];
        }
#pragma unroll 4
        EACH_COLUMN(k, m) {
            float sum = partial[blockIdx.x * m + k];
#pragma unroll
            for (int r = 0; r < 4; r++) sum += scales[r] * rows[r][k];
            partial[blockIdx.x * m + k] = sum;
        }
    }
}

extern "C" __global__ void rescale(float* matrix, long long n, long long m, const float* u, const float* v,
                                   const float* p, const float* q, float negligible, float* sharpness) {
    EACH_ROW(i, n) {
        float total = 0;
        EACH_COLUMN(k, m) {
            float mass = matrix[i * m + k] * v[k] * u[i];
            matrix[i * m + k] = mass = mass > negligible * p[i] ? mass : 0.0f;
            total += mass * mass / (fminf(p[i], q[k]) + 1e-30f);
        }
        total = reduce(total, Sum());
        if (threadIdx.x == 0) sharpness[i] = total;
    }
}

// `source` is n x width and `target` is width x m.
extern "C" __global__ void distances(const float* source, const float* target, long long n, long long m,
                                     long long width, float* out) {
    EACH_ROW(i, n) EACH_COLUMN(k, m) {
        float total = 0;
        for (long long f = 0; f < width; f++) {
            float gap = source[i * width + f] - target[f * m + k];
            total += gap * gap;
        }
        out[i * m + k] = sqrtf(total);
    }
}

// The draws of row i are those from starts[i] to starts[i + 1]. Each thread first sums a stretch of the row.
extern "C" __global__ void draw(const float* matrix, long long n, long long m, const long long* starts,
                                const double* quantiles, int* columns, double* totals) {
    __shared__ double before[MAX_THREADS + 1];
    long long length = (m + blockDim.x - 1) / blockDim.x;
    EACH_ROW(i, n) {
        if (starts[i] == starts[i + 1]) continue;
        const float* row = matrix + i * m;
        double sum = 0;
        for (long long k = threadIdx.x * length; k < (threadIdx.x + 1) * length && k < m; k++) sum += row[k];
        before[threadIdx.x + 1] = sum;
        __syncthreads();
        if (threadIdx.x == 0) {
            before[0] = 0;
            for (unsigned t = 0; t < blockDim.x; t++) before[t + 1] += before[t];
        }
        __syncthreads();
        for (long long d = starts[i] + threadIdx.x; d < starts[i + 1]; d += blockDim.x) {
            double wanted = quantiles[d] * before[blockDim.x];
            unsigned stretch = 0;
            for (unsigned half = blockDim.x / 2; half > 0; half /= 2)
                if (before[stretch + half] <= wanted) stretch += half;
            long long k = stretch * length < m ? stretch * length : m - 1;
            for (double running = before[stretch] + row[k]; running <= wanted && k + 1 < m;) running += row[++k];
            columns[d] = (int)k;
            totals[d] = before[blockDim.x];
        }
        __syncthreads();
    }
}

// The `count` largest entries of each row, which must not be negative. A float's bits then order as it does.
extern "C" __global__ void heaviest(const float* matrix, long long n, long long m, long long count, int* columns,
                                    float* values) {
    EACH_ROW(i, n) {
        unsigned long long last = ~0ull;
        for (long long c = 0; c < count; c++) {
            unsigned long long best = 0;
            EACH_COLUMN(k, m) {
                unsigned long long key = (unsigned long long)__float_as_uint(matrix[i * m + k]) << 32 | ~(unsigned)k;
                if (key < last && key > best) best = key;
            }
            last = reduce(best, Greatest());
            if (threadIdx.x == 0) {
                columns[i * count + c] = (int)~(unsigned)last;
                values[i * count + c] = __uint_as_float((unsigned)(last >> 32));
            }
        }
    }
}
