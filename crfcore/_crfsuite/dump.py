"""A model's contents, as `Tagger.info` and `Tagger.dump` give them."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field

from crfcore.io.crfsuite_model import STATE, TRANSITION, Header
from crfcore.models.crf.model import CRFModel
from crfcore.models.labels import Label


@dataclass(repr=False)
class ParsedDump:
    """`labels` and `attributes` map names to ids. Those ids and the header's values are str."""

    header: dict[str, str] = field(default_factory=dict)
    labels: dict[Label, str] = field(default_factory=dict)
    attributes: dict[str, str] = field(default_factory=dict)
    transitions: dict[tuple[Label, Label], float] = field(default_factory=dict)
    state_features: dict[tuple[str, Label], float] = field(default_factory=dict)

    @classmethod
    def of(cls, model: CRFModel, header: Header) -> "ParsedDump":
        def shown(name: str, value: bytes | int) -> str:
            if isinstance(value, bytes):
                return value.decode()
            return f"0x{value:X}" if name.startswith("off_") else str(value)

        return cls(
            {name: shown(name, value) for name, value in header._asdict().items()},
            {label: str(number) for number, label in enumerate(model.labels)},
            {name: str(number) for number, name in enumerate(model.attributes)},
            dict(model.transition_features),
            dict(model.state_features),
        )

    def lines(self) -> Iterator[str]:
        """The text of `crfsuite dump`."""

        def names(ids: Mapping[Label, str] | Mapping[str, str]) -> Iterator[str]:
            return (f"{number:>5}: {name}" for name, number in ids.items())

        def features(kind: int, weights: Iterable[tuple[tuple[Label, Label], float]]) -> Iterator[str]:
            return (f"({kind}) {source} --> {label}: {w:f}" for (source, label), w in weights)

        blocks = {
            "FILEHEADER": (f"{name}: {value}" for name, value in self.header.items()),
            "LABELS": names(self.labels),
            "ATTRIBUTES": names(self.attributes),
            "TRANSITIONS": features(TRANSITION, self.transitions.items()),
            "STATE_FEATURES": features(STATE, self.state_features.items()),
        }
        for title, entries in blocks.items():
            yield f"{title} = {{\n"
            yield from (f"  {entry}\n" for entry in entries)
            yield "}\n\n"
