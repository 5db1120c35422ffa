"""A baseline in the style of EASE (Phandi, Chai and Ng, 2015): surface counts and useful word n-grams.

EASE also has a part-of-speech tagger, a spelling checker and the prompt's own text. This has none of them.
"""

import numpy as np
from scipy.stats import hypergeom
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import BayesianRidge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVR

from benchmarks.frozen_methods import Task
from benchmarks.study import Scored
from essay_scoring.data.splits import Split
from essay_scoring.reading.measures import surface_counts

USEFUL_NGRAMS = 200


def useful_ngrams(present: np.ndarray, is_good: np.ndarray) -> np.ndarray:
    """The columns whose presence best tells good essays from the rest, by Fisher's exact test on its nearer tail."""
    tables, table_of = np.unique([present[is_good].sum(0), present.sum(0)], axis=1, return_inverse=True)
    in_good, in_all = tables
    chance = hypergeom(len(is_good), is_good.sum(), in_all)
    return np.argsort(np.minimum(chance.cdf(in_good), chance.sf(in_good - 1))[table_of], kind="stable")[:USEFUL_NGRAMS]


def ease(split: Split, with_svr: bool = False) -> Scored:
    task = Task.of(split)
    seen, labels = task.seen, np.array(task.labels)
    vectorizer = CountVectorizer(ngram_range=(1, 2), min_df=3, max_features=10_000)
    fitted = vectorizer.fit_transform(task.texts[:seen]).toarray()
    ngrams = np.vstack([fitted, vectorizer.transform(task.texts[seen:]).toarray()])
    useful = ngrams[:, useful_ngrams(fitted > 0, labels >= labels.mean())]
    surface = [[*surface_counts(text), text.count("'"), sum(map(text.count, ".?!"))] for text in task.texts]
    features = np.hstack([surface, np.log1p(useful)])
    regressor = SVR(C=0.3, epsilon=0.05) if with_svr else BayesianRidge()
    model = make_pipeline(StandardScaler(), regressor).fit(features[:seen], labels)
    return task.calibrated_on_validation(model.predict(features[seen:]).tolist())
