# In random links of nvcc's objects,
# the image holds what -y names, and after any one change the cache changes nothing.
# needs: llvm
want python3 "$PROGRAMS/random_links.py" nvcc 1
