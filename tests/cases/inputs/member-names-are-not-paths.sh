# A member's name never decides where a file is written.
# needs: llvm
cubin main.c helper.c
name=../../../escaped.cubin
{ printf '!<arch>\n%-16s%-32s%-10s`\n%s' "#1/${#name}" 0 $((${#name} + $(stat -c %s helper.cubin))) $name; cat helper.cubin; } >libh.a
mkdir -p a/b/c
invoke --save-temps main.cubin libh.a -o a/b/c/out; want_success
want test -z "$(find . -name 'escaped*')"
