#include <thrust/binary_search.h>
#include <thrust/device_vector.h>
#include <thrust/partition.h>
#include <thrust/reduce.h>
#include <thrust/set_operations.h>
#include <thrust/sort.h>

struct Positive {
  __host__ __device__ bool operator()(KEY_TYPE x) const { return x > 0; }
};

void run(thrust::device_vector<KEY_TYPE> &a, thrust::device_vector<KEY_TYPE> &b, thrust::device_vector<int> &c) {
  thrust::stable_sort_by_key(a.begin(), a.end(), c.begin());
  thrust::reduce_by_key(a.begin(), a.end(), c.begin(), b.begin(), c.begin());
  thrust::set_union(a.begin(), a.end(), b.begin(), b.end(), a.begin());
  thrust::partition(a.begin(), a.end(), Positive{});
  thrust::lower_bound(a.begin(), a.end(), b.begin(), b.end(), c.begin());
}
