// Calls after most kinds of instruction. Three functions call through a pointer.
typedef float Vector __attribute__((vector_size(16)));
struct Pair { int first, second; };
struct Shape { virtual int measure(int) const; };
void note(int), report(const char *, ...);
float scale(float);
Pair both(int);
int table[8], (*hook)(int);

int arithmetic(int x, float y, Vector v) {
  note(x * 3 + (x >> 2) + (x < 7 ? table[x & 7] : int(y)));
  v[x & 3] = -scale(y + v[1]);
  v = __builtin_shufflevector(v, v * v, 0, 5, 2, 7);
  return both(v[x & 3]).second;
}

int control(int x) {
  int local[4] = {x, 1, 2, 3};
  for (int at = 0; at < x; at++) {
    switch (local[at & 3]) {
    case 1: note(at); break;
    case 5: report("%d", at); break;
    case 9: __builtin_trap();
    }
    local[x & 3] += at;
  }
  asm volatile("" : "+r"(x));
  return arithmetic(x, 1, Vector{});
}

void atomics(int *word) {
  int old = __atomic_load_n(word, __ATOMIC_RELAXED);
  __atomic_store_n(word, __atomic_fetch_add(word, old, __ATOMIC_RELAXED), __ATOMIC_RELAXED);
  __atomic_thread_fence(__ATOMIC_SEQ_CST);
  note(__atomic_compare_exchange_n(word, &old, 1, false, __ATOMIC_RELAXED, __ATOMIC_RELAXED));
}

int through_parameter(int (*function)(int)) { return function(1); }
int through_variable(int x) { note(x); return hook(x); }
int through_table(const Shape &shape) { return shape.measure(2) + control(3); }
