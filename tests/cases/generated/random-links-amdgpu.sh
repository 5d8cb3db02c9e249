# In random links of AMDGPU objects and bitcode,
# the image holds what -y names, and after any one change the cache changes nothing.
# needs: llvm llvm-tools
want python3 "$PROGRAMS/random_links.py" amdgpu-object 1
want python3 "$PROGRAMS/random_links.py" amdgpu-bitcode 1
want python3 "$PROGRAMS/random_links.py" amdgpu-mixed 1
