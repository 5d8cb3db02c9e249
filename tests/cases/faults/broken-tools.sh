# A tool that hangs, crashes, lies or is missing is reported as such, and its result is not kept.
# needs: llvm
ptx spare.c
faulty() { rm -rf shim; script shim/$1 <<<"case \$1 in --version | --help) exit ;; esac; $2"; echo old >out; invoke --tool-timeout=1 --$1-path=shim spare.ptx -o out; }
for tool in ptxas nvlink; do
  faulty $tool "sleep 100 & echo \$! >$WORK/child; wait"; want_failure; want_named "$tool was stopped"; eventually is_gone "$(cat child)"
  faulty $tool 'kill -SEGV $$'; want_failure; want_named "$tool crashed (SIGSEGV)"
  faulty $tool 'exit 0'; want_failure; want_named "$tool wrote no usable output"
  faulty $tool "$CUDA_PATH/bin/$tool \"\$@\"; truncate -s 900 module.cubin image.cubin"; want_failure; want_named "no usable output"
  want test ! -e out; want_no_temporaries
  link --$tool-path=absent spare.ptx; want_failure; want_named absent
done
link spare.ptx; want_ok
