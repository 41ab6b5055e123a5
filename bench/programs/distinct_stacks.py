"""Random chains of calls, so that nearly every sample is a new stack.

usage: distinct_stacks.py SECONDS DEPTH
"""

import random
import sys
import time

SOURCE = """
def function{0}(depth):
    return pick(functions)(depth - 1) if depth else sum(range(3000))
functions.append(function{0})
"""
functions = []
for number in range(300):
    code = compile(SOURCE.format(number), f"module{number}.py", "exec")
    exec(code, {"functions": functions, "pick": random.choice})
end = time.monotonic() + float(sys.argv[1])
while time.monotonic() < end:
    functions[0](int(sys.argv[2]))
