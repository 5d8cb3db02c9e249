# A missing device function that sits in a shared library, where no device link can reach it, is traced there.
fat main.cu helper.cu
gcc -shared -nostdlib helper.o -o libdev.so
link main.o libdev.so
want_failure; want_named "undefined symbol: helper" "libdev.so defines it" "shared library"
