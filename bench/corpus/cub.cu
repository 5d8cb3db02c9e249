#include <cub/device/device_merge_sort.cuh>
#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_reduce.cuh>
#include <cub/device/device_scan.cuh>
#include <cub/device/device_select.cuh>

__device__ void runtime_report(int code);

struct Less {
  template <class A> __device__ bool operator()(const A &a, const A &b) const {
#ifdef CALL_RUNTIME
    if (a == A(77) && b == A(78)) runtime_report(sizeof(A));
#endif
    return a ORDER b;
  }
};

void run(void *scratch, size_t &bytes, KEY_TYPE *in, KEY_TYPE *out, int *v, int *w, int n) {
  cub::DeviceRadixSort::SortPairs(scratch, bytes, in, out, v, w, n);
  cub::DeviceScan::InclusiveSum(scratch, bytes, in, out, n);
  cub::DeviceReduce::Sum(scratch, bytes, in, out, n);
  cub::DeviceSelect::Unique(scratch, bytes, in, out, v, n);
  cub::DeviceMergeSort::SortKeys(scratch, bytes, in, n, Less{});
}
