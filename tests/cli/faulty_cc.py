"""A C compiler that first plants a fault: faulty_cc.py NAME TEXT ARGUMENTS...

Every kernel whose name matches NAME and whose body holds TEXT stores numbers that are 9 too large.
"""

import os
import re
import sys
from pathlib import Path

name, text, *arguments = sys.argv[1:]
source = Path(next(word for word in arguments if word.endswith(".c")))


def plant(kernel):
    if not re.search(text, kernel[0]):
        return kernel[0]
    return re.sub(r"(store_\w+\([^,]+,)", r"\1 9 +", kernel[0])


kernel = rf"^\w+_KERNEL \w+\s+k\d+_{name}\w*\(.*?^}}"
source.write_text(re.sub(kernel, plant, source.read_text(), flags=re.MULTILINE | re.DOTALL))
os.execvp("cc", ["cc", *arguments, "-O0"])
