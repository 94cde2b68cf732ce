import numpy as np
import sklearn
from comparison import compare
from sklearn import (
    datasets,
    decomposition,
    discriminant_analysis,
    linear_model,
    metrics,
    mixture,
    model_selection,
    naive_bayes,
    pipeline,
    preprocessing,
)

CALLS = """
    LinearDiscriminantAnalysis().fit(x, y).predict_proba(x)
    LinearDiscriminantAnalysis().fit(single, y).predict(single)
    PCA(3, svd_solver="full").fit_transform(x)
    PCA(3, svd_solver="covariance_eigh", whiten=True).fit(x).score_samples(x)
    PCA(2, svd_solver="randomized", power_iteration_normalizer="QR").fit(x).singular_values_
    Ridge(solver="svd").fit(x, target, sample_weight=weights).coef_
    RidgeCV().fit(x, target).predict(x)
    RidgeClassifier(solver="svd").fit(x, y).predict(x)
    LogisticRegression(tol=1e-10).fit(x, y).predict(x)
    GaussianNB().fit(x, y).predict_log_proba(x)
    GaussianMixture(2, init_params="random", random_state=0).fit(x).score_samples(x)
    [each().fit_transform(x) for each in (StandardScaler, MinMaxScaler, MaxAbsScaler, Normalizer)]
    Binarizer().fit_transform(x), PolynomialFeatures().fit_transform(x)
    LabelEncoder().fit_transform(y * 5), KernelCenterer().fit_transform(x @ x.T)
    make_pipeline(StandardScaler(), PCA(4), Ridge(solver="svd")).fit(x, target).predict(x)
    train_test_split(x, y, random_state=0)
    cross_val_predict(LinearDiscriminantAnalysis(), x, y)
    GridSearchCV(Ridge(solver="svd"), {"alpha": [0.1, 9]}).fit(x, target).predict(x)
    accuracy_score(y, guess), f1_score(y, guess, average=None), confusion_matrix(y, guess)
    r2_score(target, x[:, 0]), mean_squared_error(x, x * 2, multioutput="raw_values")
    median_absolute_error(target, x[:, 0]), log_loss(y % 2, weights)
    roc_curve(y % 2, weights, drop_intermediate=False), precision_recall_curve(y % 2, weights)
    pairwise.cosine_similarity(x), pairwise.rbf_kernel(x), pairwise.euclidean_distances(x, x + 1)
"""

sklearn.set_config(array_api_dispatch=True)
x, y = datasets.make_classification(
    90, 6, n_informative=6, n_redundant=0, n_classes=3, random_state=0
)
arrays = {
    "x": x,
    "single": x.astype("float32"),
    "y": y,
    "guess": np.roll(y, 1),
    "target": x @ np.arange(6.0) + y,
    "weights": np.random.default_rng(0).uniform(0.1, 0.9, len(x)),
}
modules = [
    decomposition,
    discriminant_analysis,
    linear_model,
    metrics,
    mixture,
    model_selection,
    naive_bayes,
    pipeline,
    preprocessing,
]
compare(CALLS, {name: thing for each in modules for name, thing in vars(each).items()}, arrays)
