"""Writes, into a directory, a solver library of 100 kernels and 20 programs that use it.

They compile as C for NVPTX, and as HIP.

As in a real library, all kernels call common functions and report failures through one variable.
"""

import random
import sys
from pathlib import Path

FILES, KERNELS_PER_FILE, PROGRAMS = 10, 10, 20

HEADER = """\
#ifdef __HIP__
#define KERNEL __attribute__((global)) void
#define DEVICE __attribute__((device))
#define SHARED __attribute__((shared))
#define THREAD __builtin_amdgcn_workitem_id_x()
#define BLOCK __builtin_amdgcn_workgroup_id_x()
#define BLOCKS (__builtin_amdgcn_grid_size_x() / 256)
#define __syncthreads __builtin_amdgcn_s_barrier
struct dim3 { unsigned x, y, z; };
extern "C" int hipLaunchKernel(const void *, dim3, dim3, void **, unsigned long, void *);
#else
#define KERNEL __attribute__((nvptx_kernel)) void
#define DEVICE
#define SHARED static __attribute__((address_space(3), loader_uninitialized))
#define THREAD __nvvm_read_ptx_sreg_tid_x()
#define BLOCK __nvvm_read_ptx_sreg_ctaid_x()
#define BLOCKS __nvvm_read_ptx_sreg_nctaid_x()
#endif
#define EACH(i, count) for (int i = BLOCK * 256 + THREAD; i < (count); i += 256 * BLOCKS)
typedef struct { int nx, ny, nz; double dx, dt; } Grid;
DEVICE double pressure(double density, double momentum, double energy);
DEVICE double limited_slope(double left, double right);
DEVICE double opacity(double temperature);
DEVICE void report_failure(int code);
"""

COMMON = """\
DEVICE unsigned failures[16];
DEVICE double adiabatic_index = 1.4;
DEVICE static const double opacities[9] = {0.02, 0.11, 0.35, 0.92, 1.7, 1.2, 0.64, 0.41, 0.34};

DEVICE __attribute__((noinline)) void report_failure(int code) {
  __atomic_fetch_add(&failures[code & 15], 1, __ATOMIC_RELAXED);
}

DEVICE double pressure(double density, double momentum, double energy) {
  double result = (adiabatic_index - 1) * (energy - 0.5 * momentum * momentum / density);
  if (result < 0) report_failure(1);
  return result;
}

DEVICE double limited_slope(double left, double right) {
  return left * right > 0 ? 2 * left * right / (left + right) : 0;
}

DEVICE double opacity(double temperature) {
  double place = __builtin_fmin(__builtin_fmax(temperature, 0), 7.999);
  int below = place;
  return opacities[below] + (place - below) * (opacities[below + 1] - opacities[below]);
}
"""


def coefficient() -> str:
    return f"{random.uniform(0.05, 2):.5f}"


def polynomial(variable: str) -> str:
    text = coefficient()
    for _ in range(random.randint(2, 6)):
        text = f"({text} * {variable} + {coefficient()})"
    return text


def stencil(name: str) -> str:
    terms = "\n".join(
        f"    sum += {coefficient()} * (in[i - {step} * {stride}] - 2 * centre + in[i + {step} * {stride}]);"
        for stride in ("1", "grid.nx", "plane")
        for step in range(1, random.randint(2, 5))
    )
    return f"""KERNEL {name}(Grid grid, const double *in, const double *heat, double *out) {{
  int plane = grid.nx * grid.ny;
  EACH(i, plane * grid.nz) {{
    int x = i % grid.nx, y = i / grid.nx % grid.ny, z = i / plane;
    if (x < 4 || y < 4 || z < 4 || x >= grid.nx - 4 || y >= grid.ny - 4 || z >= grid.nz - 4) {{
      out[i] = in[i];
      continue;
    }}
    double centre = in[i], sum = 0;
{terms}
    double diffusion = {polynomial("centre")} / opacity(heat[i]);
    out[i] = centre + grid.dt * diffusion * sum / (grid.dx * grid.dx);
    if (out[i] != out[i]) report_failure(2);
  }}
}}
"""


def flux(name: str) -> str:
    fields = random.randint(3, 6)
    return f"""KERNEL {name}(Grid grid, const double *state, double *out) {{
  int cells = grid.nx * grid.ny * grid.nz, step = {random.choice(["1", "grid.nx", "grid.nx * grid.ny"])};
  EACH(i, cells - 3 * step) {{
    double left[{fields}], right[{fields}];
    for (int field = 0; field < {fields}; field++) {{
      const double *at = state + field * cells + i;
      double middle = at[2 * step] - at[step];
      left[field] = at[step] + {coefficient()} * limited_slope(at[step] - at[0], middle);
      right[field] = at[2 * step] - {coefficient()} * limited_slope(middle, at[3 * step] - at[2 * step]);
    }}
    double left_pressure = pressure(left[0], left[1], left[2]), left_speed = left[1] / left[0];
    double right_pressure = pressure(right[0], right[1], right[2]), right_speed = right[1] / right[0];
    double sound = __builtin_sqrt({coefficient()} * (left_pressure + right_pressure) / (left[0] + right[0]));
    double fastest = __builtin_fmax(__builtin_fabs(left_speed), __builtin_fabs(right_speed)) + sound;
    if (fastest * grid.dt > grid.dx) report_failure(3);
    for (int field = 0; field < {fields}; field++) {{
      double carried = left[field] * left_speed + right[field] * right_speed;
      if (field == 1) carried += left_pressure + right_pressure;
      if (field == 2) carried += left_pressure * left_speed + right_pressure * right_speed;
      out[field * cells + i] = 0.5 * (carried - fastest * (right[field] - left[field]));
    }}
  }}
}}
"""


def reduction(name: str) -> str:
    return f"""KERNEL {name}(int cells, const double *state, double *totals) {{
  SHARED double sums[256], peaks[256];
  double sum = 0, peak = 0;
  EACH(i, cells) {{
    double heat = pressure(state[i], state[cells + i], state[2 * cells + i]) / state[i];
    double loss = opacity(heat) * {polynomial("heat")};
    sum += loss * state[i];
    peak = __builtin_fmax(peak, loss);
  }}
  sums[THREAD] = sum;
  peaks[THREAD] = peak;
  for (int half = 128; half; half /= 2) {{
    __syncthreads();
    if (THREAD < half) {{
      sums[THREAD] += sums[THREAD + half];
      peaks[THREAD] = __builtin_fmax(peaks[THREAD], peaks[THREAD + half]);
    }}
  }}
  if (THREAD == 0) {{
    totals[2 * BLOCK] = sums[0];
    totals[2 * BLOCK + 1] = peaks[0];
  }}
}}
"""


def particles(name: str) -> str:
    return f"""KERNEL {name}(Grid grid, int count, const int *first, const int *neighbours, const double *position,
                double *velocity) {{
  EACH(i, count) {{
    double force[3] = {{0}}, box = grid.nx * grid.dx;
    for (int at = first[i]; at < first[i + 1]; at++) {{
      double apart[3], square = 0;
      for (int axis = 0; axis < 3; axis++) {{
        apart[axis] = position[3 * i + axis] - position[3 * neighbours[at] + axis];
        apart[axis] -= box * __builtin_rint(apart[axis] / box);
        square += apart[axis] * apart[axis];
      }}
      if (square > {coefficient()}) continue;
      if (square == 0) report_failure(4);
      double inverse = 1 / __builtin_sqrt(square), strength = {polynomial("inverse")};
      for (int axis = 0; axis < 3; axis++) force[axis] += strength * apart[axis];
    }}
    double drag = opacity({coefficient()} * __builtin_fabs(velocity[3 * i]));
    for (int axis = 0; axis < 3; axis++)
      velocity[3 * i + axis] += grid.dt * (force[axis] - drag * velocity[3 * i + axis]);
  }}
}}
"""


def kernels(prefix: str, count: int) -> str:
    kinds = random.choices([stencil, flux, reduction, particles], k=count)
    return "\n".join(kind(f"{prefix}_{kind.__name__}{number}") for number, kind in enumerate(kinds))


def main(directory: Path) -> None:
    random.seed(1)
    sources = {"common": COMMON}
    for number in range(FILES):
        sources[f"part{number}"] = kernels(f"part{number}", KERNELS_PER_FILE)
    for number in range(1, PROGRAMS + 1):
        sources[f"program{number}"] = kernels(f"program{number}", 1 + number % 2)
    directory.mkdir(exist_ok=True)
    for name, text in sources.items():
        (directory / f"{name}.c").write_text(f"{HEADER}\n{text}")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
