# Thousands of symbols of each awkward kind link, or are reported, as a few would be.
# needs: llvm
# shellcheck shell=bash
each() { seq 3000 | sed "s/.*/$1/"; }
kernel='KERNEL void entry(void) {}'

{ each 'void absent&(void) __attribute__((weak));'; echo 'void (*table[])(void) = {'; each 'absent&,'; echo "}; $kernel"; } >weak.c
bitcode weak.c; ptx weak.c
for input in weak.bc weak.ptx; do
  link $input; want_silence; want_defined table; want test "$(value_of table)" = 00000000
  want not grep -q absent out
done

{ each 'void *self& = \&self&;'; echo "$kernel"; } >self.c; bitcode self.c
link self.bc; want_silence; want test "$(symbols | grep -c '^self')" = 3000

{ each 'void missing&(void);'; echo 'void (*table[])(void) = {'; each 'missing&,'; echo "}; $kernel"; } >missing.c
sed 's/table/other/; s/entry/second/' missing.c >again.c; cubin missing.c again.c
link missing.cubin again.cubin; want_failure; want test "$(tail -n 1 log)" = 'offload-link: and 2980 more errors'
