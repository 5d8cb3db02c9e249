# The dependency file lists response files too, and make reads every name in it as the file that it is.
# needs: make ninja
# shellcheck shell=bash disable=SC2016
module main.ptx <<<'.visible .entry entry() { ret; }'
printf 'include out.d\nout: ; @false\n' >Makefile
made() { RC=0; make -rq out || RC=$?; [ $RC = "$1" ] || wrong "make exits $RC, not $1, with: $(cat out.d)"; }
follows() { # file, arguments
  touch -d yesterday -- "$1"; link --dependency-file=out.d "${@:2}"; want_ok
  made 0; touch -d tomorrow -- "$1"; made 1; rm -- "$1"; made 1
}
touch -d yesterday main.ptx
echo @inner >outer; echo main.ptx >inner; follows inner @outer
link --dependency-file=out.d @<(echo main.ptx); made 0
for name in 'a b' 'a#b' 'a:b' 'a$b' 'a%b' 'a=b' 'a;b' 'a|b' 'a*b' 'a?b' 'a[x]b' 'a\b' 'a\ b' 'a(b).o' 'a&' 'a ' "a\\" '~root' \
  $'a\tb' $'a\nb' $'a\r' 'é "b"' $'caf\xe9' 'a=b c#d:e%f$g'; do
  cp main.ptx "$name"; follows "$name" "$name"
done

name='a b#c:d$e%f(g)h'; cp main.ptx "$name"
printf 'rule link\n  command = "$$LINKER" a\\ b* -o out --dependency-file=out.d\n  depfile = out.d\n  deps = gcc\nbuild out: link\n' >build.ninja
ninja; attempt ninja; want_named 'no work to do'
touch -d tomorrow "$name"; attempt ninja -n; want_unnamed 'no work to do'
