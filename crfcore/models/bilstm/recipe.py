"""How a BiLSTM is to be trained."""

from dataclasses import dataclass

from crfcore._torch_runtime import Device
from crfcore.features.knowledge.resources import Resources
from crfcore.models import checks
from crfcore.models.bilstm.network import MAX_SIZE
from crfcore.models.conventions import checked_scheme


@dataclass
class NetworkRecipe:
    """The parameters of `crfcore.BiLSTMCRF`."""

    crf: bool
    embedding_size: int
    hidden_size: int
    dropout: float
    entity_swap: float
    sparse_weight: float
    max_epochs: int | None
    batch_tokens: int
    learning_rate: float
    device: Device
    scheme: str | None
    tokens: str | None
    n_jobs: int | None
    random_state: checks.Seed
    resources: Resources

    def __post_init__(self) -> None:
        self.crf = checks.flag("crf", self.crf)
        self.embedding_size = checks.whole("embedding_size", self.embedding_size, most=MAX_SIZE)
        self.hidden_size = checks.whole("hidden_size", self.hidden_size, most=MAX_SIZE)
        self.dropout = checks.number("dropout", self.dropout, most=1, exclude=1)
        self.entity_swap = checks.number("entity_swap", self.entity_swap, most=1)
        self.sparse_weight = checks.number("sparse_weight", self.sparse_weight, most=100)
        if self.max_epochs is not None:
            self.max_epochs = checks.whole("max_epochs", self.max_epochs)
        self.batch_tokens = checks.whole("batch_tokens", self.batch_tokens)
        self.learning_rate = checks.number("learning_rate", self.learning_rate, most=1, exclude=0)
        self.scheme = checked_scheme(self.scheme)
