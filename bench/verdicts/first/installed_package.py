# truth: {"launch": {"mpiexec": 3}, "kind": "straggler", "ranks": [1], "function": "refine", "source": "site-packages/mysolver/__init__.py"}
# All of the application is an installed package, as behind a console script.
import pathlib
import sys

sys.path.insert(0, str(pathlib.Path(__file__).with_name("site-packages")))
import mysolver

mysolver.main()
