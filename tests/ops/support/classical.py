"""Recipes for ai.onnx.ml and for strings."""

from collections import defaultdict

import numpy as np
from onnx import numpy_helper

from .draw import WORDS, recipe

ML = "ai.onnx.ml"
TRANSFORMS = ["NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO"]
TESTS = ["BRANCH_LEQ", "BRANCH_LT", "BRANCH_GTE", "BRANCH_GT", "BRANCH_EQ", "BRANCH_NEQ"]


def features(d, dtype=None):
    count = d.randint(1, 4)
    d.data([d.randint(1, 6), count], dtype or d.dtype())
    return count


def labels(d, count):
    if d.chance():
        d.set(classlabels_strings=d.sample(WORDS, count))
    else:
        d.set(**dict.fromkeys(["classlabels_ints", "classlabels_int64s"], d.sample(range(9), count)))
    d.outputs = [True, True]


@recipe("Scaler Binarizer Normalizer", ML)
def scaling(d):
    count = d.choice([1, features(d)])
    d.set(offset=d.reals(count), scale=d.reals(count), threshold=1.0, norm=d.choice(["MAX", "L1", "L2"]))


@recipe("Imputer", ML)
def imputer(d):
    x = d.extreme([3, 4], d.choice([np.float32, np.int64]))
    d.feed(x)
    if x.dtype == np.float32:
        d.set(imputed_value_floats=d.reals(d.choice([1, 4])), replaced_value_float=d.choice([0.0, np.nan]))
    else:
        d.set(imputed_value_int64s=d.ints(d.choice([1, 4]), 5, 9), replaced_value_int64=1)


@recipe("ArrayFeatureExtractor", ML)
def extractor(d):
    shape = d.shape(1, 3, empty=False)
    d.data(shape, d.dtype())
    d.data(d.shape(0, 2, empty=False), np.int64, 0, shape[-1] - 1)


@recipe("FeatureVectorizer", ML)
def vectorizer(d):
    dtype, widths = d.dtype(), d.ints(d.randint(1, 3), 1, 3)
    d.set(inputdimensions=widths)
    d.feed(*(d.array([2, d.randint(1, 3)], dtype) for _ in widths))


@recipe("LabelEncoder CategoryMapper OneHotEncoder", ML)
def categories(d):
    lists = {"strings": d.sample(WORDS, 4), "int64s": d.sample(range(-3, 4), 4), "floats": [0.0, 1.0, -2.0, 0.5]}
    kinds = list(lists)[: 3 if d.has("keys_floats") else 2]
    key = d.choice(kinds)
    d.feed(d.array(d.shape(1, 2), {"strings": np.object_, "int64s": np.int64, "floats": np.float32}[key], whole=True))
    d.set(**{f"{side}_{kind}": lists[kind] for side, kind in (("keys", key), ("values", d.choice(kinds)))})
    d.set(**{f"cats_{kind}": lists[kind] for kind in (kinds if d.op == "CategoryMapper" else [key])})
    d.set(classes_strings=lists["strings"])
    d.maybe(default_string="none", default_int64=77, default_float=0.25)


@recipe("LinearRegressor LinearClassifier", ML)
def linear(d):
    width, count = features(d), d.randint(1, 4)
    d.set(coefficients=d.reals(width * count), intercepts=d.reals(count), targets=count)
    d.maybe(post_transform=d.choice(TRANSFORMS))
    if d.op == "LinearClassifier":
        labels(d, max(count, 2))


def kernel(d, width, vectors):
    d.set(kernel_type=d.choice(["LINEAR", "POLY", "RBF", "SIGMOID"]), kernel_params=[0.3, 0.5, 2.0])
    d.set(support_vectors=d.reals(vectors * width))


@recipe("SVMRegressor", ML)
def support_regressor(d):
    width, vectors = features(d, np.float32), d.randint(0, 4)
    kernel(d, width, vectors or 1)
    d.set(n_supports=vectors, coefficients=d.reals(vectors or width), rho=d.reals(1))
    d.flags("one_class")


@recipe("SVMClassifier", ML)
def support_classifier(d):
    width, counts = features(d), d.ints(d.randint(2, 4), 1, 3)
    pairs = len(counts) * (len(counts) - 1) // 2
    labels(d, len(counts))
    kernel(d, width, sum(counts))
    d.set(vectors_per_class=counts, coefficients=d.reals((len(counts) - 1) * sum(counts)), rho=d.reals(pairs))
    d.maybe(post_transform=d.choice(TRANSFORMS))
    if d.chance():
        d.set(prob_a=d.reals(pairs), prob_b=d.reals(pairs))


def tree_input(d):
    """Whole numbers, so that thresholds are met exactly."""
    x = d.array([6, 3], d.dtype(), -2, 2, whole=True)
    if x.dtype.kind == "f":
        x[d.numbers.random(x.shape) < 0.15] = np.nan
    d.feed(x)
    return x.dtype


def append(columns, prefix, **items):
    for name, item in items.items():
        columns[f"{prefix}_{name}"].append(item)


@recipe("TreeEnsembleRegressor TreeEnsembleClassifier", ML)
def trees_by_id(d):
    tree_input(d)
    classifies, columns = d.op == "TreeEnsembleClassifier", defaultdict(list)
    targets, least = d.randint(1 + classifies, 4), d.choice([0, -1])
    voted = [0] if classifies and targets == 2 else range(targets)
    d.maybe(base_values=d.reals(len(voted)), post_transform=d.choice(TRANSFORMS))
    for tree in range(d.randint(1, 3)):
        inner = d.randint(0, 4)
        for node in range(2 * inner + 1):
            mode, first = (d.choice(TESTS), 2 * node + 1) if node < inner else ("LEAF", 0)
            append(columns, "nodes", treeids=tree, nodeids=node, modes=mode, featureids=d.randrange(3))
            append(columns, "nodes", truenodeids=first, falsenodeids=first and first + 1, values=d.randint(-1, 1) * 1.0)
            append(columns, "nodes", missing_value_tracks_true=d.randint(0, 1))
            for target in d.sample(voted, d.randint(1, len(voted))) if mode == "LEAF" else ():
                vote = {"treeids": tree, "nodeids": node, "ids": target, "weights": d.uniform(least, 0.5)}
                append(columns, "class" if classifies else "target", **vote)
    d.set(**columns, n_targets=targets)
    d.maybe(aggregate_function=d.choice(["AVERAGE", "SUM", "MIN", "MAX"]))
    if classifies:
        labels(d, targets)


@recipe("TreeEnsemble", ML)
def trees_by_position(d):
    dtype, targets, columns, members = tree_input(d), d.randint(1, 3), defaultdict(list), []
    for _ in range(d.randint(1, 3)):
        root, inner = len(columns["nodes_modes"]), d.randint(1, 4)
        columns["tree_roots"].append(root)
        for node in range(inner):
            append(columns, "nodes", modes=d.randint(0, 6), featureids=d.randrange(3), splits=d.randint(-1, 1))
            append(columns, "nodes", missing_value_tracks_true=d.randint(0, 1))
            members += [*d.sample(range(-2, 3), 2), np.nan] * (columns["nodes_modes"][-1] == 6)
            for side, child in ("true", 2 * node + 1), ("false", 2 * node + 2):
                position = root + child if child < inner else len(columns["leaf_weights"])
                append(columns, "nodes", **{f"{side}nodeids": position, f"{side}leafs": int(child >= inner)})
                if child >= inner:
                    append(columns, "leaf", targetids=d.randrange(targets), weights=d.uniform(-1, 1))
    d.set(**columns, n_targets=targets, membership_values=members or None)
    for name in sorted({"nodes_modes", "nodes_splits", "leaf_weights", "membership_values"} & set(d.attributes)):
        d.set(**{name: numpy_helper.from_array(np.array(d.get(name), np.uint8 if "modes" in name else dtype))})
    d.maybe(aggregate_function=d.randint(0, 3))  # onnxruntime numbers post_transform otherwise than the specification


@recipe("StringSplit")
def split(d):
    d.maybe(delimiter=d.choice([",", " ", ",,"]), maxsplit=d.randint(0, 2))
    x = d.array(d.shape(1, 2), np.object_)
    d.feed(np.where(x == "", "x", x))  # the specification does not say how many pieces an empty string has
    d.outputs = [True, True]


@recipe("RegexFullMatch")
def regex(d):
    d.set(pattern=d.choice(["a|a b", "[a-z]*", ".", "(?i)the", r"\s*a\s+b.*", r"\p{L}+", "a*?", r"(\w,+)*c$", r"\w+"]))
    d.data(d.shape(1, 2), np.object_)


@recipe("StringNormalizer")
def normalizer(d):
    d.set(locale="C.UTF-8")
    d.maybe(case_change_action=d.choice(["LOWER", "UPPER"]), stopwords=d.sample(WORDS[1:], 4), is_case_sensitive=1)
    d.data([1] * d.chance() + [d.randint(1, 5)], np.object_)


@recipe("TfIdfVectorizer")
def ngrams(d):
    pairs = d.sample([(a, b) for a in range(3) for b in range(3)], 4)
    pool, shortest = [*d.sample(range(3), 2), *(token for pair in pairs for token in pair), 0, 1, 2], d.randint(1, 3)
    d.set(mode=d.choice(["TF", "IDF", "TFIDF"]), ngram_counts=[0, 2, 10], ngram_indexes=d.sample(range(7), 7))
    d.set(min_gram_length=shortest, max_gram_length=d.randint(shortest, 3), max_skip_count=d.randint(0, 3))
    d.maybe(weights=d.reals(7))
    x = d.array([2] * d.chance() + [d.randint(1, 12)], d.dtype(kinds="i"), 0, 3)
    if d.chance():
        d.set(pool_int64s=pool)
        d.feed(x)
    else:
        d.set(pool_strings=[WORDS[token] for token in pool])
        d.feed(np.array(WORDS, np.object_)[x])
