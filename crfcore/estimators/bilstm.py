"""The BiLSTM-CRF estimator."""

from dataclasses import fields
from typing import Self

from crfcore._torch_runtime import Device
from crfcore.estimators.knowledge import UNSAVED, KnowingLabeller
from crfcore.io.phrases import PhraseSource
from crfcore.io.resources import ClustersGiven, LexiconGiven, VectorsGiven
from crfcore.io.text import StrPath
from crfcore.models.bilstm.model import BiLSTMModel
from crfcore.models.bilstm.recipe import NetworkRecipe
from crfcore.models.bilstm.training import train
from crfcore.models.checks import Seed
from crfcore.models.development import holdout
from crfcore.models.labelled import Labelled, Sequences
from crfcore.models.log import Entry
from crfcore.models.passes import Callback, EachPass

PATIENCE = 10


class BiLSTMCRF(KnowingLabeller[BiLSTMModel]):
    """A bidirectional LSTM over characters or words, with a CRF on top. It needs PyTorch.

    A character is embedded with its two bigrams. A word is embedded in lower case, with a convolution over
    its first and last 10 characters. Each table, `vectors` too, holds at most 50,000 entries. Training hides
    some tokens, the rare most often, to learn about unknown ones. Padding never affects a sentence's scores.

    Parameters
    ----------
    crf : bool
        False gives the plain BiLSTM, which picks each label alone and has no sparse features.
    embedding_size, hidden_size : int
        The size of a token's embedding, and of the LSTM's state in each direction.
    dropout : float
        On the LSTM's input and output.
    entity_swap : float
        The share of entities that each epoch replaces by others of their type, if every token has a tag.
    sparse_weight : float
        A CRF over the built-in features is trained too, and its scores are added to the network's with this
        weight. 0 gives the textbook BiLSTM-CRF.
    lexicon, clusters, vectors, vectors_encoding, encoder, encoder_layer
        Outside knowledge, as for `CRF`. The network and the sparse features both read it, and it stays fixed.
    max_epochs : int
        The step size falls to 0 over this many. None is 20, or more for a tiny corpus.
    batch_tokens : int
        The most tokens in a batch, padding included.
    learning_rate : float
    early_stopping : bool or int
        Stop when the development score has not risen for 10 epochs, or for this many, and keep the best
        weights. None does so if there is a development set. The score is entity F1 if the labels are tags
        of a scheme, else token accuracy.
    device : str or torch.device
        Where the network, and an encoder, train and predict. It is not saved.
    scheme : {"IO", "IOB1", "BIO", "BIOES", "BILOU", "BMES", "BIEO", "IOE", "IOE1", "none"}
        Predict only sequences that are well formed in it. None takes the one that the training labels follow.
    tokens : {"characters", "words", "whitespace"}
        How raw text is split. None learns that from the training tokens.
    phrases : mapping or path
        Texts that `tag` and `segment` always give back whole, with their types.
    n_jobs : int
        Threads. None uses every core that the process may. The network trains on one for each 128 of
        `hidden_size`.
    random_state : int
        torch's global generator is not used.
    verbose : bool
        Print a line for each epoch.
    """

    _unsaved = KnowingLabeller._unsaved | UNSAVED

    def __init__(
        self,
        *,
        crf: bool = True,
        embedding_size: int = 64,
        hidden_size: int = 64,
        dropout: float = 0.5,
        entity_swap: float = 0.3,
        sparse_weight: float = 1.0,
        lexicon: LexiconGiven = None,
        clusters: ClustersGiven = None,
        vectors: VectorsGiven = None,
        vectors_encoding: str = "utf-8",
        encoder: StrPath | None = None,
        encoder_layer: int | None = None,
        max_epochs: int | None = None,
        batch_tokens: int = 512,
        learning_rate: float = 0.01,
        early_stopping: bool | int | None = None,
        device: Device = "cpu",
        scheme: str | None = None,
        tokens: str | None = None,
        phrases: PhraseSource | None = None,
        n_jobs: int | None = None,
        random_state: Seed = 0,
        verbose: bool = False,
    ) -> None:
        self.crf = crf
        self.embedding_size = embedding_size
        self.hidden_size = hidden_size
        self.dropout = dropout
        self.entity_swap = entity_swap
        self.sparse_weight = sparse_weight
        self.lexicon = lexicon
        self.clusters = clusters
        self.vectors = vectors
        self.vectors_encoding = vectors_encoding
        self.encoder = encoder
        self.encoder_layer = encoder_layer
        self.max_epochs = max_epochs
        self.batch_tokens = batch_tokens
        self.learning_rate = learning_rate
        self.early_stopping = early_stopping
        self.device = device
        self.scheme = scheme
        self.tokens = tokens
        self.phrases = phrases
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    def fit(
        self,
        X: Sequences,
        y: Sequences,
        X_dev: Sequences | None = None,
        y_dev: Sequences | None = None,
        *,
        callback: Callback | None = None,
    ) -> Self:
        """Train on sequences of tokens X and their labels y. If it fails, the previous model stays.

        In y, None leaves a token unlabelled and a set narrows it to those labels. The development set is
        scored after each epoch, and `callback` is then called with that epoch's log entry.
        """
        given = {
            field.name: getattr(self, field.name)
            for field in fields(NetworkRecipe)
            if field.name != "resources"
        }
        recipe = NetworkRecipe(**given, resources=self._resources())
        early_stopping = X_dev is not None if self.early_stopping is None else self.early_stopping
        dev = holdout(X_dev, y_dev, early_stopping, PATIENCE, self.tokens)
        observers = [EachPass(_print_epoch if self.verbose else None), EachPass(callback)]
        model, log = train(Labelled(X, y), recipe, dev, observers)
        return self._adopt(model, log)

    def _fitted(self) -> BiLSTMModel:
        self._model = model = super()._fitted().on(self.device)
        return model


def _print_epoch(entry: Entry) -> None:
    names = {"item_accuracy_float": "dev accuracy", "entity_f1": "dev entity F1"}
    scores = "".join(f"  {name} {entry[key]:.4f}" for key, name in names.items() if key in entry)
    progress = f"epoch {entry['num']}/{entry['total']}"
    print(f"{progress}  loss {entry['loss']:.2f}{scores}  {entry['time']:.1f} s", flush=True)
