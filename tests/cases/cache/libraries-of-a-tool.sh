# A change to any library that a tool loads is a miss, wherever the loader finds that library.
# shellcheck shell=bash
module main.ptx <<<'.visible .entry entry() { ret; }'
# A ptxas that needs libouter, which needs libinner. It hands over to the real one.
inner() { mkdir -p "$1"; echo "int inner = $2;" | gcc -shared -fPIC -x c - -o "$1/libinner.so"; }
put outer.c <<END
#include <unistd.h>
extern int inner;
int outer(char **arguments) { return inner + execv("$CUDA_PATH/bin/ptxas", arguments); }
END
put tool.c <<<'int outer(char **); int main(int count, char **arguments) { return outer(arguments); }'
assembles() { link --time --ptxas-path=shim main.ptx; want_ok; [ "$(runs ptxas)" = 1 ]; }
changes_are_seen() { want assembles; want not assembles; inner "$1" $((++version)); want assembles; }
version=10; mkdir -p kit/bin shim; ln -s ../kit/bin/ptxas shim/ptxas; inner kit/lib 1

# DT_RPATH, as in conda's packages, also serves the libraries of libraries.
gcc -shared -fPIC outer.c -Lkit/lib -linner -o kit/lib/libouter.so
gcc tool.c -Lkit/lib -louter -Wl,--disable-new-dtags,-rpath,\$ORIGIN/../lib -o kit/bin/ptxas
changes_are_seen kit/lib

inner kit/lib/private 2
gcc -shared -fPIC outer.c -Lkit/lib -linner -Wl,--enable-new-dtags,-rpath,\$ORIGIN/private -o kit/lib/libouter.so
changes_are_seen kit/lib/private
inner kit/lib 3; want not assembles

inner elsewhere 4; export LD_LIBRARY_PATH=$WORK/elsewhere
changes_are_seen elsewhere
