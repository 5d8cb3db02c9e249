# --trace, --why-extract, --trace-symbol, -Map and --dependency-file answer as ld.lld's do.
# needs: llvm make
cubin main.c helper.c again.c; mkdir "just built" installed; archive "just built/libh.a" helper.cubin; archive installed/libh.a again.cubin
line=(main.cubin -Linstalled "-Ljust built" -lh)
link "${line[@]}" --trace; want_named "-lh: installed/libh.a" "shadows just built/libh.a" "installed/libh.a(again.cubin)"
link "${line[@]}" --why-extract=why; want diff why - <<<$'reference\textracted\tsymbol\nmain.cubin\tinstalled/libh.a(again.cubin)\thelper'
link "${line[@]}" -y helper; want_named "main.cubin: reference to helper" "libh.a(again.cubin): definition of helper"
link "${line[@]}" -Map map; want grep -E '^ +[0-9]+ +function +helper +\(installed/libh.a\(again.cubin\)\)' map
link main.cubin -y helper; want_failure; want_named "main.cubin: reference to helper"
link main.cubin "just built/libh.a" --dependency-file=out.d; printf 'include out.d\nout: ; @false\n' >Makefile
want make -q out; touch -d tomorrow "just built/libh.a"; want not make -q out
link main.cubin helper.cubin --no-cache --time-trace; python3 -c 'import json; assert "nvlink" in [e["name"] for e in json.load(open("out.time-trace"))["traceEvents"]]'
