# In random links of cubins, PTX and bitcode,
# the image holds what -y names, and after any one change the cache changes nothing.
# needs: llvm
want python3 "$PROGRAMS/random_links.py" cubin 1
want python3 "$PROGRAMS/random_links.py" ptx 1
want python3 "$PROGRAMS/random_links.py" bitcode 1
want python3 "$PROGRAMS/random_links.py" mixed 2 3
