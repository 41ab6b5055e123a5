# truth: {"needs": "sklearn", "kind": "straggler", "function": "fit_forest"}
# The last of joblib's tasks fits a forest, while the other worker has nothing left to do.
import multiprocessing
import os

import numpy as np
from joblib import Parallel, delayed
from sklearn.tree import DecisionTreeRegressor

SHARE = {"1": 0.5, "0": 0.0}.get(os.environ.get("HALVE"), 1.0)
random = np.random.default_rng(2)
features, target = random.random((4000, 10)), random.random(4000)


def fit_tree():
    DecisionTreeRegressor(max_depth=12).fit(features, target)


def fit_forest():
    for _ in range(int(76 * SHARE)):
        DecisionTreeRegressor(max_depth=12).fit(features, target)  # cause


tasks = [delayed(fit_tree)() for _ in range(24)] + [delayed(fit_forest)()]
Parallel(2, backend=multiprocessing.get_context("fork"), batch_size=1)(tasks)
