"""Time ML-kNN, binary relevance and chains against their peers, or time every method.

    pip install scikit-multilearn-ng
    python benchmarks/baselines_speed.py peers
    python benchmarks/baselines_speed.py fits

Everything runs on one thread. Peers get the same scaled features, and times cover fitting on 90%
of the rows and tagging the rest.
"""

import sys
import warnings
from functools import partial

import numpy as np
from common import best_time, data_folder, print_table
from scipy import sparse
from sklearn import multioutput
from sklearn.multiclass import OneVsRestClassifier
from sklearn.svm import LinearSVC
from threadpoolctl import threadpool_limits

from labelsieve import baselines
from labelsieve.errors import TooLargeError
from labelsieve.noise import fill_candidates
from labelsieve.registry import make_method
from labelsieve.reproduction import load_set
from labelsieve.scaling import Scaler


def split(name, candidates=None):
    data = load_set(data_folder(), name)
    Y = data.Y if candidates is None else fill_candidates(data.Y, candidates, 0)
    test = np.random.default_rng(0).permutation(len(Y)) % 10 == 0
    varies = np.ptp(Y[~test], axis=0) > 0
    scaler = Scaler.fit(data.X[~test], "auto")
    X, new = scaler.transform(data.X[~test]), scaler.transform(data.X[test])
    return X, Y[~test][:, varies], new, data.Y[test][:, varies]


def timed(model, X, Y, new, truth):
    """Seconds, and Hamming loss. A quick job gets the best of three runs."""
    found = []

    def job():
        found.append(model.fit(X, Y).predict(new))

    seconds = best_time(job, 1)
    if seconds < 1.5:
        seconds = min(seconds, best_time(job, 2))
    predicted = found[0].toarray() if sparse.issparse(found[0]) else found[0]
    return seconds, float(np.mean(predicted != truth))


def against_peers():
    from skmultilearn.adapt import MLkNN

    # LIBLINEAR is scikit-learn's fastest hinge-loss SVM. Its default tol is far stricter than
    # ours, so it gets the one at which the two stop alike.
    svm = partial(LinearSVC, loss="hinge", tol=0.02, random_state=0)
    peers = {
        "ml-knn": MLkNN(10, ignore_first_neighbours=1, n_jobs=1),
        "br": OneVsRestClassifier(svm()),
        "cc": multioutput.ClassifierChain(svm()),
    }
    # Not the same model, but what scikit-learn trains by default.
    squared_hinge = {
        "br": OneVsRestClassifier(LinearSVC(random_state=0)),
        "cc": multioutput.ClassifierChain(LinearSVC(random_state=0)),
    }
    for name in ("emotions", "scene", "yeast", "recreation", "rcv1v2-s1"):
        data = split(name)
        for method, peer in peers.items():
            ours, our_loss = timed(make_method(method, {"scale": None}, n_jobs=1), *data)
            theirs, their_loss = timed(peer, *data)
            other = timed(squared_hinge[method], *data)[0] if method in squared_hinge else ""
            yield name, method, ours, theirs, theirs / ours, our_loss, their_loss, other


def every_fit():
    sets = [split("emotions", 3), split("yeast", 7), split("arts", 7), split("recreation", 11)]
    for method in baselines.__all__:
        model = make_method(method, {"scale": None}, random_state=0, n_jobs=1)
        times = []
        for data in sets:
            try:
                times.append(timed(model, *data)[0])
            except TooLargeError:
                times.append("refused")
        yield method, *times


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    with threadpool_limits(1):
        if sys.argv[1:] == ["fits"]:
            print_table(["Method", "emotions 3", "yeast 7", "arts 7", "recreation 11"], every_fit())
        else:
            header = ["Set", "Method", "Ours (s)", "Peer (s)", "Ratio", "Our loss", "Peer's loss"]
            print_table([*header, "Squared hinge (s)"], against_peers())
