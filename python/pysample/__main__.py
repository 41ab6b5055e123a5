import os
import signal
import sys

from ._binary import find_binary

# Python ignores these signals, and a launched program would inherit that setting.
for number in signal.SIGPIPE, signal.SIGXFSZ:
    signal.signal(number, signal.SIG_DFL)
os.execv(find_binary(), ["pysample", *sys.argv[1:]])
