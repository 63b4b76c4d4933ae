"""The CRF estimator, with sklearn-crfsuite's parameters, methods and attributes."""

import os
from collections.abc import Iterable
from numbers import Real
from typing import Any, Self

import numpy as np

from crfcore.estimators import trainer_classes
from crfcore.estimators.base import SequenceLabeller, dev_pair
from crfcore.estimators.crfsuite_file import CRFsuiteFileLabeller
from crfcore.features.template import Template
from crfcore.io.crfsuite_model import check_writable
from crfcore.io.model_file import SavedModel
from crfcore.models.base import Allowed, Sequences
from crfcore.models.crf import data, settings
from crfcore.models.crf.explanation import Explanation, explain
from crfcore.models.crf.training import Callback, Training
from crfcore.models.labels import Label
from crfcore.schemes import check_scheme

PATIENCE = 20


class CRF(CRFsuiteFileLabeller):
    """A linear-chain conditional random field.

    A token is a feature dict, a str that gets the built-in features, or a row of columns for `template`.
    Training minimises -sum(log P(y | x)) + c1 * sum(|w|) + c2 * sum(w ** 2).

    Parameters
    ----------
    algorithm : {"lbfgs", "l2sgd", "ap", "pa", "arow"}
        This and the parameters up to `trainer_cls` are sklearn-crfsuite's; None selects the default.
    min_freq : float, default 0
        Features whose values add up to less get no weight.
    all_possible_states, all_possible_transitions : bool, default False
        Also give weights to the (attribute, label) pairs, or the transitions, that training never shows.
    c1, c2 : float, default 0 and 1
        The L1 and L2 penalties.
    max_iterations : int
    verbose : bool
        Print a line for each iteration.
    model_filename : path
        `fit` writes a CRFsuite model file here. Before `fit`, the estimator predicts from that file.
    keep_tempfiles : bool
        Leave the temporary file that reading `modelfile.name` writes.
    trainer_cls : subclass of crfcore.compat.pycrfsuite.Trainer
        Called with `algorithm`, `params` and `verbose`. Its hooks see the training log.
    template : Template
        Turns tokens or column rows into attributes.
    edge_features : list of str
        Keys of the feature dicts that also condition the transition into their token.
    warm_start : bool
        Start `fit` from the present weights. The data may have new features and labels.
    early_stopping : bool or int
        Stop when the development score has not risen for 20 iterations, or for this many, and keep the best
        weights. The score is entity F1 if the labels are tags of a scheme, and token accuracy otherwise.
    scheme : {"IO", "IOB1", "BIO", "BIOES", "BILOU", "BMES"}
        Predict only sequences that are well formed in it.
    n_jobs : int
        Threads. None uses every core that the process may; the model does not depend on it.
    random_state : int
        Seeds the online trainers' shuffling.
    """

    _unsaved = SequenceLabeller._unsaved | {"model_filename", "keep_tempfiles", "trainer_cls"}

    def __init__(
        self,
        algorithm: str | None = None,
        min_freq: float | None = None,
        all_possible_states: bool | None = None,
        all_possible_transitions: bool | None = None,
        c1: float | None = None,
        c2: float | None = None,
        max_iterations: int | None = None,
        num_memories: int | None = None,
        epsilon: float | None = None,
        period: int | None = None,
        delta: float | None = None,
        linesearch: str | None = None,
        max_linesearch: int | None = None,
        calibration_eta: float | None = None,
        calibration_rate: float | None = None,
        calibration_samples: int | None = None,
        calibration_candidates: int | None = None,
        calibration_max_trials: int | None = None,
        pa_type: int | None = None,
        c: float | None = None,
        error_sensitive: bool | None = None,
        averaging: bool | None = None,
        variance: float | None = None,
        gamma: float | None = None,
        verbose: bool = False,
        model_filename: str | os.PathLike[str] | None = None,
        keep_tempfiles: bool = False,
        trainer_cls: Any = None,
        *,
        template: Template | None = None,
        edge_features: Iterable[str] | None = None,
        warm_start: bool = False,
        early_stopping: bool | int = False,
        scheme: str | None = None,
        n_jobs: int | None = None,
        random_state: Any = 0,
    ) -> None:
        self.algorithm = algorithm
        self.min_freq = min_freq
        self.all_possible_states = all_possible_states
        self.all_possible_transitions = all_possible_transitions
        self.c1 = c1
        self.c2 = c2
        self.max_iterations = max_iterations
        self.num_memories = num_memories
        self.epsilon = epsilon
        self.period = period
        self.delta = delta
        self.linesearch = linesearch
        self.max_linesearch = max_linesearch
        self.calibration_eta = calibration_eta
        self.calibration_rate = calibration_rate
        self.calibration_samples = calibration_samples
        self.calibration_candidates = calibration_candidates
        self.calibration_max_trials = calibration_max_trials
        self.pa_type = pa_type
        self.c = c
        self.error_sensitive = error_sensitive
        self.averaging = averaging
        self.variance = variance
        self.gamma = gamma
        self.verbose = verbose
        self.model_filename = model_filename
        self.keep_tempfiles = keep_tempfiles
        self.trainer_cls = trainer_cls
        self.template = template
        self.edge_features = edge_features
        self.warm_start = warm_start
        self.early_stopping = early_stopping
        self.scheme = scheme
        self.n_jobs = n_jobs
        self.random_state = random_state

    def fit(
        self,
        X: Sequences,
        y: Sequences,
        X_dev: Sequences | None = None,
        y_dev: Sequences | None = None,
        *,
        sample_weight: Any = None,
        callback: Callback | None = None,
    ) -> Self:
        """Train on sequences X and their labels y. If it fails, the previous model stays.

        In y, None leaves a token unlabelled and a set narrows it to those labels. The development set is
        scored after each iteration, and `callback` is then called with that iteration's log entry.
        """
        dev = dev_pair(X_dev, y_dev)
        training = self._training(dev, callback)
        path, params = self._path, {name: getattr(self, name) for name in settings.NAMES}
        trainer = trainer_classes.create(self.trainer_cls, self.algorithm, params, self.verbose)
        if not trainer_classes.only_watches(trainer):
            trainer_classes.hand_over(trainer, training, template=self.template, sample_weight=sample_weight)
            return self._adopt(*trainer_classes.append_and_train(trainer, (X, y), dev, path), path)

        def read() -> data.TrainingData:
            found = data.read(X, y, self.template, sample_weight, training.previous)
            if path is not None:
                is_edge = data.roles(found.extractor, self.edge_features)[1]
                has_edges = bool(is_edge.any() or (training.previous and training.previous.has_edges))
                check_writable(found.extractor.input, found.labels, training.scheme, has_edges)
            return found

        model = trainer._run(training, read, dev, path or "", -1 if dev is None else 1)
        return self._adopt(model, trainer.logparser, path)

    def _training(self, dev: object, callback: Callback | None) -> Training:
        algorithm = settings.check_algorithm(self.algorithm)
        is_flag = isinstance(self.early_stopping, bool | np.bool_)
        patience = PATIENCE if is_flag and self.early_stopping else self.early_stopping or None
        if patience is not None and not (isinstance(patience, Real) and patience >= 1):
            raise ValueError(
                f"early_stopping must be True, False or a number of iterations, not {patience!r}"
            )
        if patience is not None and dev is None:
            raise ValueError("early_stopping needs X_dev and y_dev")
        return Training(
            algorithm,
            settings.resolve(algorithm, {name: getattr(self, name) for name in sorted(settings.NAMES)}),
            scheme=None if self.scheme is None else check_scheme(self.scheme),
            edge_features=self.edge_features,
            previous=self._own_model() if self.warm_start else None,
            patience=patience,
            n_jobs=self.n_jobs,
            random_state=self.random_state,
            on_iteration=callback,
        )

    def explain(self, xseq: Any, top: int | None = 10, *, allowed: Allowed = None) -> list[Explanation]:
        """For each token of the best labelling, the `top` features that moved its label's score most."""
        return explain(self._fitted(), xseq, top, allowed)

    @property
    def objective_(self) -> float | None:
        return None if self._log is None else self._log.objective

    @property
    def attributes_(self) -> list[str] | None:
        """The attributes that have a weight other than 0."""
        model = self._current()
        return model and model.attributes

    @property
    def num_attributes_(self) -> int | None:
        model = self._current()
        return model and len(model.extractor.names)

    @property
    def state_features_(self) -> dict[tuple[str, Label], float] | None:
        """Weights by (attribute, label)."""
        model = self._current()
        return model and model.state_features

    @property
    def transition_features_(self) -> dict[tuple[Label, Label], float] | None:
        """Weights by (from, to)."""
        model = self._current()
        return model and model.transition_features

    @property
    def edge_features_(self) -> dict[tuple[str, Label, Label], float] | None:
        """Weights by (attribute, from, to), of transitions that depend on the input."""
        model = self._current()
        return model and model.edge_features

    def _to_json(self, value: Any) -> Any:
        return value.default_columns or value.text if isinstance(value, Template) else super()._to_json(value)

    @classmethod
    def _from_saved(cls, saved: SavedModel) -> Self:
        crf, template = super()._from_saved(saved), saved.params.get("template")
        if template is not None:
            crf.template = Template(template) if isinstance(template, str) else Template.default(template)
        return crf
