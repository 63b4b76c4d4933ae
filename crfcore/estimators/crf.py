"""The CRF estimator, with sklearn-crfsuite's parameters, methods and attributes."""

import os
from collections.abc import Iterable
from typing import Any, Self

from crfcore._crfsuite.names import TRAINER_NAMES
from crfcore._crfsuite.narrator import Narrator, Printer
from crfcore.estimators import trainer_classes
from crfcore.estimators.crfsuite_file import CRFsuiteFileLabeller
from crfcore.estimators.knowledge import UNSAVED, KnowingLabeller
from crfcore.features.template import Template
from crfcore.io.crfsuite_model import check_writable
from crfcore.io.model_file import SavedModel
from crfcore.io.phrases import PhraseSource
from crfcore.io.resources import ClustersGiven, LexiconGiven, VectorsGiven
from crfcore.models.base import Allowed
from crfcore.models.checks import Seed
from crfcore.models.conventions import OPEN
from crfcore.models.crf import settings
from crfcore.models.crf.data import LocalData
from crfcore.models.crf.explanation import Explanation, explain
from crfcore.models.crf.model import CRFModel
from crfcore.models.crf.recipe import Recipe
from crfcore.models.crf.training import DataSource
from crfcore.models.crf.vector_products import with_vector_products
from crfcore.models.development import Holdout, holdout
from crfcore.models.labelled import Sequences
from crfcore.models.labels import Label
from crfcore.models.passes import Callback, EachPass

PATIENCE = 20


class CRF(KnowingLabeller[CRFModel], CRFsuiteFileLabeller):
    """A linear-chain conditional random field.

    A token is a str or a row of columns, which get the built-in features or a `template`'s, or a feature
    dict. The built-in features are trained by a recipe that aims at F1, unless one of the algorithms'
    parameters other than `max_iterations` is set. Otherwise training minimises
    `-sum(log P(y | x)) + c1 * sum(|w|) + c2 * sum(w ** 2)`. Fitted attributes are None before `fit`.

    Parameters
    ----------
    algorithm : {"lbfgs", "l2sgd", "ap", "pa", "arow"}
        This and the parameters up to `trainer_cls` are sklearn-crfsuite's. None selects the default, and one
        that the algorithm does not take is a ValueError.
    min_freq : float, default 0
        An (attribute, label) pair or a transition gets no weight if its absolute values add up to less.
    all_possible_states, all_possible_transitions : bool, default False
        Also give weights to the pairs, or the transitions, that training never shows. Otherwise they score 0.
        With the built-in features and at most 256 labels, all transitions get one.
    c1, c2 : float, default 0 and 1
        The L1 (lbfgs) and L2 (lbfgs, l2sgd) penalties. With the built-in features `c2` is 0.1.
    max_iterations : int
        By default no limit for lbfgs (as with 0), 1000 for l2sgd, and 100 for ap, pa and arow.
    num_memories : int, default 6
        lbfgs: the steps that the inverse Hessian is built from.
    epsilon : float
        lbfgs (1e-5): stop when the gradient's norm is at most `epsilon * max(1, norm(w))`.
        ap, pa and arow (0): stop when a pass's mean loss is below it, or for arow equal to it.
    period, delta : int and float, default 10 and 1e-5
        Stop when `period` iterations lowered the loss by less than the share `delta`; for lbfgs, `period=0`
        turns this off. `delta` is 1e-6 for l2sgd, and 1e-3 for lbfgs on the built-in features.
    linesearch : {"MoreThuente", "Backtracking", "StrongBacktracking"}
        lbfgs. With `c1 > 0`, steps are halved instead.
    max_linesearch : int, default 20
        The most trials in an iteration.
    calibration_eta, calibration_rate, calibration_samples : default 0.1, 2 and 1000
        l2sgd's search for its first rate: where it starts, the factor between trials, a trial's sequences.
    calibration_candidates, calibration_max_trials : int, default 10 and 20
        The most trials in each direction once one has lowered the loss, and a bound on all trials.
    pa_type : {0, 1, 2}, default 1
        pa's step: 0 just meets the margin, 1 caps that at `c`, and 2 damps it by `1 / (2 * c)`.
    c : float, default 1
    error_sensitive, averaging : bool, default True
        pa: the margin is the root of the number of wrong labels, not 1; the model is the mean over all steps.
    variance, gamma : float, default 1
        arow: each weight's first variance; a larger `gamma` makes smaller steps.
    verbose : bool
        Print a line for each iteration.
    model_filename : path
        `fit` writes a CRFsuite model file here. Before `fit`, the estimator predicts from that file, but
        `warm_start` does not start from it.
    keep_tempfiles : bool
        Leave the temporary file that reading `modelfile.name` writes.
    trainer_cls : subclass of crfcore.compat.pycrfsuite.Trainer
        Called with `algorithm`, `params` and `verbose`. Its hooks see the training log. One that overrides
        `append` or `train` is driven through them, and so takes only what sklearn-crfsuite does.
    template : Template
        Turns tokens or column rows into attributes.
    edge_features : list of str
        Keys of the feature dicts that also condition the transition into their token.
    warm_start : bool
        Start `fit` from the present weights. The data may have new features and labels.
    early_stopping : bool or int
        Stop when the development score has not risen for 20 iterations, or for this many, and keep the best
        weights. The score is entity F1 if every token has a tag of a scheme, and token accuracy otherwise.
    scheme : {"IO", "IOB1", "BIO", "BIOES", "BILOU", "BMES", "BIEO", "IOE", "IOE1", "none"}
        Predict only sequences that are well formed in it. None takes the one that the training labels follow,
        if the features are the built-in ones.
    tokens : {"characters", "words", "whitespace"}
        How raw text is split. None learns that from the training tokens. "characters" also splits training
        words and their tags. A fitted model can change between the other two.
    phrases : mapping or path
        Texts that `tag` and `segment` always give back whole, with their types. They are compiled at first
        use, so call `set_params` again after editing the file or an entry.
    lexicon : path, mapping from entry to type, set, or a list of several
        Dictionaries of names or words. Like `clusters` and `vectors`, they are saved with the model.
    clusters : path, or mapping from word to cluster
        A word that is not listed counts as its lower case. Bit strings also give their prefixes.
    vectors : path, or mapping from token to vector
        The model keeps those of its training tokens and the first 200,000 others: put frequent words first.
    vectors_encoding : str
    encoder : str or path
        A Hugging Face model's name or folder. It stays frozen, and the model file pins it by checksum.
    encoder_layer : int
        The one layer to read, where 0 is the embeddings. Later ones do not run, so a low one is quicker.
        None averages the middle and upper layers.
    device : str or torch.device
        Where the encoder runs.
    n_jobs : int
        Threads. None uses the cores that the process may, at most `OMP_NUM_THREADS`; -1 all cores, and -2 all
        but one. The model does not depend on it.
    random_state : int, Generator, RandomState or None
        Seeds the default recipe and the online trainers.

    Examples
    --------
    >>> crf = CRF().fit([["Ann", "sings"], ["ask", "Bo"]], [["B-PER", "O"], ["O", "B-PER"]])
    >>> crf.predict_single(["ask", "Ann"])
    ['O', 'B-PER']
    """

    _unsaved = CRFsuiteFileLabeller._unsaved | UNSAVED | {"model_filename", "keep_tempfiles", "trainer_cls"}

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
        trainer_cls: type | None = None,
        *,
        template: Template | None = None,
        edge_features: Iterable[str] | None = None,
        warm_start: bool = False,
        early_stopping: bool | int = False,
        scheme: str | None = None,
        tokens: str | None = None,
        phrases: PhraseSource | None = None,
        lexicon: LexiconGiven = None,
        clusters: ClustersGiven = None,
        vectors: VectorsGiven = None,
        vectors_encoding: str = "utf-8",
        encoder: str | os.PathLike[str] | None = None,
        encoder_layer: int | None = None,
        device: object = "cpu",
        n_jobs: int | None = None,
        random_state: Seed = 0,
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
        self.tokens = tokens
        self.phrases = phrases
        self.lexicon = lexicon
        self.clusters = clusters
        self.vectors = vectors
        self.vectors_encoding = vectors_encoding
        self.encoder = encoder
        self.encoder_layer = encoder_layer
        self.device = device
        self.n_jobs = n_jobs
        self.random_state = random_state

    def fit(
        self,
        X: Sequences,
        y: Sequences,
        X_dev: Sequences | None = None,
        y_dev: Sequences | None = None,
        *,
        sample_weight: Iterable[float] | None = None,
        callback: Callback | None = None,
    ) -> Self:
        """Train on sequences X and their labels y. If it fails, the previous model stays.

        In y, None leaves a token unlabelled and a set narrows it to those labels. The development set is
        scored after each iteration, and `callback` is then called with that iteration's log entry.

        `sample_weight` has a number of at least 0 for each sequence. A weight of 2 is the sequence twice, and
        the penalties are not scaled. In the default recipe only the ratios count, and only nearly so.
        X and y may be generators: they are read once, and feature dicts are not kept.
        """
        dev = holdout(X_dev, y_dev, self.early_stopping, PATIENCE, self.tokens)
        recipe = self._recipe()
        narrator = None
        if self.trainer_cls is not None:
            given = {TRAINER_NAMES[name]: value for name, value in recipe.given.items() if value is not None}
            trainer = self.trainer_cls(algorithm=self.algorithm, params=given, verbose=self.verbose)
            if not getattr(trainer, "only_watches", False):
                trainer_classes.hand_over(
                    trainer,
                    recipe,
                    sample_weight=sample_weight,
                    early_stopping=dev and dev.patience,
                    callback=callback,
                )
                model, log = trainer_classes.append_and_train(trainer, X, y, dev, self._path)
                return self._adopt(model, log, self._path)
            recipe, narrator = trainer.watch(recipe, -1 if dev is None else 1)
        return self._train(LocalData.read(X, y, recipe, sample_weight), recipe, dev, callback, narrator)

    def _recipe(self) -> Recipe:
        given = {name: getattr(self, name) for name in sorted(settings.NAMES)}
        previous = self._own_model() if self.warm_start else None
        return Recipe(
            self.algorithm,
            given,
            self.template,
            self.edge_features,
            self.scheme,
            previous,
            self.n_jobs,
            self.random_state,
            self.tokens,
            self._resources(),
        )

    def _train(
        self,
        data: DataSource,
        recipe: Recipe,
        dev: Holdout | None,
        callback: Callback | None,
        narrator: Narrator | None = None,
    ) -> Self:
        """Train on data from any source, and take the model."""
        if self._path is not None:
            _, is_edge = data.extractor.roles(recipe.edge_features)
            has_edges = bool(is_edge.any() or (recipe.previous and recipe.previous.has_edges))
            check_writable(
                data.extractor.input, data.labels, None if recipe.scheme == OPEN else recipe.scheme, has_edges
            )
        narrator = narrator or (Printer if self.verbose else Narrator)(-1 if dev is None else 1)
        model = narrator.train(data, recipe, dev, [EachPass(callback)], self._path)
        return self._adopt(with_vector_products(model), narrator.log, self._path)

    def explain(self, xseq: Any, top: int | None = 10, *, allowed: Allowed = None) -> list[Explanation]:
        """For each token of the best labelling, the `top` features that moved its label's score most.

        Each `Explanation` has the `label`, its `score`, and `contributions`: (name, weight times value) pairs
        that add up to it. Beside attributes, the names are "(after LABEL)", "(added entry)" and, for all
        beyond `top`, "(other features)". With `allowed`, it explains labels that the model did not choose.
        """
        return explain(self._fitted(), xseq, top, allowed)

    @property
    def objective_(self) -> float | None:
        """The training loss at the weights that were kept. A CRFsuite file has none."""
        return None if self._log is None else self._log.objective

    @property
    def attributes_(self) -> list[str] | None:
        """The attributes that have a weight other than 0."""
        model = self._current()
        return None if model is None else model.attributes

    @property
    def num_attributes_(self) -> int | None:
        """The number of attributes that the model knows."""
        model = self._current()
        return None if model is None else len(model.extractor.names)

    @property
    def state_features_(self) -> dict[tuple[str, Label], float] | None:
        """Weights other than 0, by (attribute, label).

        Where the default recipe gives a tag several states, these are their means; `explain` is exact.
        """
        model = self._current()
        return None if model is None else model.state_features

    @property
    def transition_features_(self) -> dict[tuple[Label, Label], float] | None:
        """Weights by (from, to); means over states, as in `state_features_`."""
        model = self._current()
        return None if model is None else model.transition_features

    @property
    def edge_features_(self) -> dict[tuple[str, Label, Label], float] | None:
        """Weights by (attribute, from, to), of transitions that depend on the input."""
        model = self._current()
        return None if model is None else model.edge_features

    def _to_json(self, value: object) -> object:
        return value.default_columns or value.text if isinstance(value, Template) else super()._to_json(value)

    @classmethod
    def _from_saved(cls, saved: SavedModel) -> Self:
        crf, template = super()._from_saved(saved), saved.params.get("template")
        if template is not None:
            crf.template = Template(template) if isinstance(template, str) else Template.default(template)
        return crf
