# truth: {"needs": "subprocess"}
# A compiled child does all the work.
import subprocess

subprocess.run(["awk", "BEGIN { for (i = 0; i < 6e7; ++i) total += i }"], check=True)
