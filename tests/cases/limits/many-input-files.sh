# More input files than the kernel allows mappings by default still link.
# shellcheck shell=bash
module main.ptx <<<'.visible .entry entry() { ret; }'
{ echo '.visible .func unused() { ret; }'; printf '//%5000s\n' ''; } | module member.ptx
mkdir many; python3 - <<'END'
import os, shutil
for number in range(66_000):
    first = number - number % 1000
    if number == first:
        shutil.copy("member.ptx", f"many/{number}")
    else:
        os.link(f"many/{first}", f"many/{number}")
END
seq -f many/%g 0 65999 >list
link main.ptx --start-lib @list --end-lib; want_silence; want_defined entry
