# truth: {"needs": "sklearn", "kind": "imports"}
# Large libraries are imported for very little work.
import pandas  # cause
import scipy.signal  # cause
import scipy.stats  # cause
import sklearn.ensemble  # cause
import sklearn.manifold  # cause

print(pandas.Series(range(10)).sum(), scipy.__name__, sklearn.__name__)
