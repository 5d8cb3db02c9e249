"""Usage: busy.py COUNT STEPS TEMPLATE

Prints TEMPLATE COUNT times, with @N@ replaced by a serial number and @WORK@ by STEPS statements
that stir `unsigned x`. No two copies are alike, so the result is as large as it looks.
"""

import sys

count, steps, template = int(sys.argv[1]), int(sys.argv[2]), sys.argv[3]
for number in range(count):
    work = "\n".join(
        f"x = (x ^ x >> {step % 13 + 1}) * {number * 10000 + 2 * step + 3};"
        for step in range(steps)
    )
    print(template.replace("@N@", str(number)).replace("@WORK@", work))
