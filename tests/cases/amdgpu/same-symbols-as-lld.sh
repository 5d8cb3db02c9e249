# Slices export what ld.lld does, describe kernels alike, and list constructors where they are run.
# needs: llvm llvm-tools
ARCH=gfx90a
put one.c <<'EOF'
#define SEEN __attribute__((visibility("protected")))
SEEN int counter, unused = 3;
SEEN __attribute__((weak)) int weak = 4;
__attribute__((visibility("default"))) int preemptible = 5;
__attribute__((used)) SEEN int named_by_host = 6;
int hidden = 7;
SEEN int function(int x) { return x + preemptible; }
__attribute__((constructor(300))) static void late(void) { *(volatile int *)&counter += 2; }
__attribute__((constructor)) static void last(void) { *(volatile int *)&counter *= 3; }
__attribute__((destructor)) static void end(void) { *(volatile int *)&counter = 0; }
KERNEL void first(int *p) { *p = counter++ + hidden++ + weak; }
EOF
put two.ll <<'EOF'
target triple = "amdgcn-amd-amdhsa"
%0 = type { i32, i32 }
@counter = external protected addrspace(1) global i32
@hidden = external hidden addrspace(1) global i32
@preemptible = external addrspace(1) global i32
define protected amdgpu_kernel void @nameless_type(ptr addrspace(1) %0, i32 %1) {
  %3 = getelementptr %0, ptr addrspace(1) %0, i32 %1, i32 1
  %4 = atomicrmw add ptr addrspace(1) @counter, i32 1 monotonic
  store i32 %4, ptr addrspace(1) @hidden
  %5 = load i32, ptr addrspace(1) @preemptible
  store i32 %5, ptr addrspace(1) %3
  ret void
}
EOF
amd_cc -w -flto -c one.c two.ll
exports() { llvm-readelf --dyn-syms "$1" | awk '$1 ~ /^[1-9].*:/ { print $8, $4, $5, $6, $4 == "OBJECT" ? $3 : "" }' | sort; }
arguments() { llvm-readelf --notes "$1" | grep -E '^ {6}[- ] \.|^ {4}\.name' | sort; }
arrays() { llvm-readelf -S "$1" | sed 's/\[ */[/' | awk '$2 ~ /_array|tors/ { print $2, $3, $6 }' | sort; }
for option in "" -plugin-opt=-amdgpu-internalize-symbols; do
  link one.o two.o $option --lto-partitions=1; want_ok; mv out whole
  link one.o two.o $option --lto-partitions=1000 --time; want_ok; want_unnamed "not divided"
  for view in exports arguments arrays; do want diff <($view whole) <($view out); done
done
want_defined counter named_by_host; want grep -q init_array <(arrays out)
if llvm_since 22; then want_absent unused; fi
