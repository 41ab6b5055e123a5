# truth: {"needs": "sklearn", "kind": "imports"}
# Large libraries are imported for very little work.
import pandas
import scipy.signal
import scipy.stats
import sklearn.ensemble
import sklearn.manifold

print(pandas.Series(range(10)).sum(), scipy.__name__, sklearn.__name__)
