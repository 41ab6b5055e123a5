# truth: {"needs": "sklearn"}
# A grid search on two busy workers.
from sklearn.datasets import make_classification
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import GridSearchCV

features, labels = make_classification(8000, 30, random_state=0)
choices = {"max_depth": [6, 9, 12], "n_estimators": [40, 60]}
GridSearchCV(RandomForestClassifier(), choices, cv=4, n_jobs=2).fit(features, labels)
