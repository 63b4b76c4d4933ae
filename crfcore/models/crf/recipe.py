"""How a CRF is to be trained."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from crfcore.features.builtin import TRAINING_DEFAULTS
from crfcore.features.knowledge.resources import Resources
from crfcore.features.template import Template
from crfcore.models.checks import Seed
from crfcore.models.conventions import checked_scheme
from crfcore.models.crf.model import CRFModel
from crfcore.models.crf.settings import DEFAULTS, Settings, check_algorithm, check_settings

LIMIT = "max_iterations"
MOST_LABELS_WITH_EVERY_STEP = 256  # with more, the transitions that never occur would be most of the work


@dataclass
class Recipe:
    """The parameters of `crfcore.CRF`. `given` has CRFsuite's, where None selects the default."""

    algorithm: str | None = None
    given: Mapping[str, object] = field(default_factory=dict)
    template: Template | None = None
    edge_features: Iterable[str] | None = None
    scheme: str | None = None
    previous: CRFModel | None = None  # the model to start from
    n_jobs: int | None = None
    random_state: Seed = 0
    tokens: str | None = None
    resources: Resources = field(default_factory=Resources)

    def __post_init__(self) -> None:
        if not isinstance(self.template, Template | None):
            raise TypeError(
                f"template must be Template(text) or Template.from_file(path), not {self.template!r:.60}"
            )
        self._checked = check_settings(check_algorithm(self.algorithm), self.given)
        self.scheme = checked_scheme(self.scheme)

    @property
    def sets_objective(self) -> bool:
        """Whether a parameter is set that only CRFsuite's algorithms take."""
        return self.algorithm is not None or bool(self.edge_features) or bool(self._checked.keys() - {LIMIT})

    @property
    def max_passes(self) -> int | None:
        return int(self._checked.get(LIMIT, 0)) or None

    def resolved(self, *, built_in: bool, n_labels: int = 0) -> tuple[str, Settings]:
        """The algorithm and all of its settings. The built-in features have defaults of their own."""
        algorithm = check_algorithm(self.algorithm)
        settings = dict(DEFAULTS[algorithm])
        if built_in:
            settings |= {name: value for name, value in TRAINING_DEFAULTS.items() if name in settings}
            if n_labels > MOST_LABELS_WITH_EVERY_STEP:
                settings["all_possible_transitions"] = False
        return algorithm, settings | self._checked
