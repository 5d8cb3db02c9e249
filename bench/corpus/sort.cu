// Sorts with CUB, checks the result, and prints the milliseconds that each algorithm's kernels take.
#include <algorithm>
#include <cstdio>
#include <cub/device/device_merge_sort.cuh>
#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_scan.cuh>
#include <random>
#include <vector>

struct Less {
  __device__ bool operator()(unsigned a, unsigned b) const { return a < b; }
};

template <class Step> void time(const char *name, Step step) {
  cudaEvent_t start, end;
  cudaEventCreate(&start), cudaEventCreate(&end);
  float best = 1e9, taken;
  for (int i = 0; i < 30; i++) {
    cudaEventRecord(start), step(), cudaEventRecord(end), cudaEventSynchronize(end);
    cudaEventElapsedTime(&taken, start, end);
    best = std::min(best, taken);
  }
  printf("%s\t%.4f\n", name, best);
}

int main() {
  const int count = 1 << 24;
  size_t bytes = count * sizeof(unsigned), room = 8 * bytes;
  std::vector<unsigned> keys(count), result(count);
  std::generate(keys.begin(), keys.end(), std::mt19937(1));
  unsigned *in, *out;
  void *scratch;
  cudaMalloc(&in, bytes), cudaMalloc(&out, bytes), cudaMalloc(&scratch, room);
  cudaMemcpy(in, keys.data(), bytes, cudaMemcpyHostToDevice);
  std::sort(keys.begin(), keys.end());
  auto is_sorted = [&] { return !cudaMemcpy(result.data(), out, bytes, cudaMemcpyDeviceToHost) && result == keys; };

  time("CUB radix sort", [&] { cub::DeviceRadixSort::SortKeys(scratch, room, in, out, count); });
  bool right = is_sorted();
  time("CUB scan", [&] { cub::DeviceScan::InclusiveSum(scratch, room, in, out, count); });
  time("CUB merge sort", [&] { cub::DeviceMergeSort::SortKeysCopy(scratch, room, in, out, count, Less{}); });
  return !(right && is_sorted());
}
