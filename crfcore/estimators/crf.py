"""The CRF estimator, with sklearn-crfsuite's parameters, methods and attributes."""

import os
from collections.abc import Iterable
from functools import partial
from typing import Any, Self

from crfcore.estimators.base import SequenceLabeller, dev_pair
from crfcore.features.template import Template
from crfcore.io.model_file import SavedModel, to_bytes
from crfcore.models.base import Allowed, Sequences
from crfcore.models.crf import data, settings
from crfcore.models.crf.explanation import Explanation, explain
from crfcore.models.crf.training import Callback, Training
from crfcore.models.labels import Label
from crfcore.schemes import check_scheme

PATIENCE = 20


class CRF(SequenceLabeller):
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

        In y, None leaves a token unlabelled and a set narrows it to those labels. The development set is scored
        after each iteration, and `callback` is then called with that iteration's log entry.
        """
        dev, training = dev_pair(X_dev, y_dev), self._training()
        if training.patience is not None and dev is None:
            raise ValueError("early_stopping needs X_dev and y_dev")
        training.on_iteration = callback
        read = partial(data.read, X, y, self.template, sample_weight, training.previous)
        return self._adopt(*training.run(read, dev))

    def _training(self) -> Training:
        algorithm = settings.check_algorithm(self.algorithm)
        patience = PATIENCE if self.early_stopping is True else self.early_stopping or None
        if patience is not None and not patience >= 1:
            raise ValueError(
                f"early_stopping must be True, False or a number of iterations, not {patience!r}"
            )
        return Training(
            algorithm,
            settings.resolve(algorithm, {name: getattr(self, name) for name in sorted(settings.NAMES)}),
            scheme=None if self.scheme is None else check_scheme(self.scheme),
            edge_features=self.edge_features,
            previous=self._model if self.warm_start else None,
            patience=patience,
            n_jobs=self.n_jobs,
            random_state=self.random_state,
        )

    def explain(self, xseq: Any, top: int | None = 10, *, allowed: Allowed = None) -> list[Explanation]:
        """For each token of the best labelling, the `top` features that moved its label's score most."""
        return explain(self._fitted(), xseq, top, allowed)

    @property
    def objective_(self) -> float | None:
        return self._log and self._log.objective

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

    @property
    def size_(self) -> int | None:
        """The size of the model file, in bytes."""
        model = self._current()
        return model and len(to_bytes(self._saved(model)))

    def _to_json(self, value: Any) -> Any:
        return value.default_columns or value.text if isinstance(value, Template) else super()._to_json(value)

    @classmethod
    def _from_saved(cls, saved: SavedModel) -> Self:
        crf, template = super()._from_saved(saved), saved.params.get("template")
        if template is not None:
            crf.template = Template(template) if isinstance(template, str) else Template.default(template)
        return crf
