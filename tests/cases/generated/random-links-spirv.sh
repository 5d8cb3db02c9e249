# In random links of SPIR-V modules,
# the image holds what -y names, and after any one change the cache changes nothing.
# needs: llvm spirv-link llvm>=20
want python3 "$PROGRAMS/random_links.py" spirv 1 2
