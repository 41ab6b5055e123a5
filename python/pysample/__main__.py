import os
import signal
import sys

from ._binary import find_binary

# Python ignores these, and a launched program would inherit that.
for number in signal.SIGPIPE, signal.SIGXFSZ:
    signal.signal(number, signal.SIG_DFL)
os.execv(find_binary(), ["pysample", *sys.argv[1:]])
