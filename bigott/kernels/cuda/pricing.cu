// Float64 kernels on exact costs. kernels/pricing.py defines what each computes.

#define ENDLESS __longlong_as_double(0x7ff0000000000000LL)

// A column's cost plus price, and its place in the order in which the row is searched.
struct Bid {
    double total;
    long long place;
    __device__ bool operator>(const Bid& other) const {
        return total < other.total || (total == other.total && place < other.place);
    }
};

// Each round finds the best bid that is worse than the last round's. The row stays in the cache meanwhile.
extern "C" __global__ void cheapest(const double* costs, long long n, long long m, const double* own, const double* high,
                                    const double* low, const double* turns, long long count, int* columns) {
    EACH_ROW(i, n) {
        long long turn = (long long)(turns[i] * m);
        Bid last = {-ENDLESS, -1};
        for (long long c = 0; c < count; c++) {
            Bid best = {ENDLESS, -1};
            EACH_COLUMN(k, m) {
                Bid bid = {(costs[i * m + k] + (own[i] + high[k])) + low[k], k < turn ? k + m : k};
                if (last > bid && bid > best) best = bid;
            }
            last = reduce(best, Greatest());
            if (last.place < 0) break;
            if (threadIdx.x == 0) columns[i * count + c] = (int)(last.place % m);
        }
    }
}

extern "C" __global__ void paired_distances(const double* source, const double* target, const double* weights,
                                            long long width, const long long* rows, const long long* columns,
                                            long long count, int squared, double* sums) {
    EACH_ROW(pair, count) {
        const double *x = source + rows[pair] * width, *y = target + columns[pair] * width;
        double total = 0;
        EACH_COLUMN(f, width) {
            double gap = x[f] - y[f];
            total += weights[f] * (squared ? gap * gap : fabs(gap));
        }
        total = reduce(total, Sum());
        if (threadIdx.x == 0) sums[pair] = total;
    }
}
