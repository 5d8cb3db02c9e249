# clang's, the wrapper's and nvlink's spellings all mean the same.
# needs: llvm
cubin main.c helper.c; mkdir lib; archive lib/libh.a helper.cubin
link main.cubin -Llib -lh; want_ok; mv out expected
echo "-L lib" >one; echo "-optf two" >nested; echo -lh >two
while read -r -a words; do
  rm -f out; invoke main.cubin "${words[@]}"; want_ok; want cmp out expected
done <<EOF
--arch sm_90 --output-file out --library-path lib --library h
--arch=sm_90 -o=out -L=lib -l=h -m64
-arch sm_90 -oout -L nowhere,lib -l h,h -m 64
-plugin-opt=mcpu=sm_90 -o out -Llib -l:libh.a -plugin /none/LLVMgold.so --plugin-opt=-mattr=+ptx88
-o out -optf one,nested --pxtas-path=$CUDA_PATH/bin/ptxas --nvlink-path=$CUDA_PATH/bin/nvlink
-o out --start-lib helper.cubin --end-lib -e entry -z defs
EOF
