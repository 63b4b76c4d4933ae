"""What a model learns of its data beside the weights."""

from typing import NamedTuple

from crfcore._arrays import Ints
from crfcore._state import Values
from crfcore.models.labels import Label
from crfcore.schemes import Grammar, check_scheme
from crfcore.schemes.detection import MAX_ILL_FORMED, describe_ill_formed, likely_schemes
from crfcore.text import Tokenizer

OPEN = "none"  # as `scheme`, it leaves every transition open


def checked_scheme(scheme: str | None) -> str | None:
    if scheme is None:
        return None
    return OPEN if str(scheme).lower() == OPEN else check_scheme(scheme)


class Conventions(NamedTuple):
    #: Those that the training labels are written in: several where they agree, none where it is unknown.
    schemes: tuple[str, ...] = ()
    #: What `scheme=None` stands for.
    usual_scheme: str | None = None
    #: For a model of plain tokens.
    tokenizer: Tokenizer | None = None
    #: The names of the input columns, where the training file had a header.
    columns: tuple[str, ...] = ()

    @classmethod
    def learn(
        cls,
        labels: list[Label],
        ids: Ints,
        offsets: Ints,
        scheme: str | None,
        tokenizer: Tokenizer | None,
        *,
        constrain: bool,
        previous: "Conventions | None" = None,
    ) -> "Conventions":
        """With `constrain` and no `scheme`, the model keeps to the one that the labels follow.

        In a warm start, the `previous` model's schemes hold as long as the labels fit them as well as any.
        """
        likely = likely_schemes(ids, offsets, labels)
        schemes = [name for name in likely if _follows(labels, ids, offsets, name)]
        if previous is not None:
            schemes = [name for name in schemes if name in previous.schemes] or schemes
        if scheme is not None and scheme not in (OPEN, *schemes):
            schemes.append(scheme)
        return cls(
            tuple(schemes), schemes[0] if schemes and constrain and scheme is None else None, tokenizer
        )

    def scheme_for(self, requested: str | None) -> str | None:
        """The scheme to keep to, where the parameter `scheme` has this value."""
        scheme = checked_scheme(requested)
        if scheme is None:
            return self.usual_scheme
        return None if scheme == OPEN else scheme

    def check(self, scheme: str) -> None:
        if self.schemes and scheme not in self.schemes:
            raise ValueError(
                f"the model was trained on labels in scheme {self.schemes[0]}, so it cannot predict in "
                f"{scheme}; crfcore.schemes.convert rewrites the labels that it predicts"
            )

    def state(self) -> Values:
        tokenizer = None if self.tokenizer is None else self.tokenizer.state()
        return {
            "schemes": list(self.schemes),
            "usual_scheme": self.usual_scheme,
            "tokenizer": tokenizer,
            "columns": list(self.columns),
        }

    @classmethod
    def from_state(cls, values: Values) -> "Conventions":
        usual, tokenizer = values["usual_scheme"], values["tokenizer"]
        return cls(
            tuple(map(check_scheme, values["schemes"])),
            None if usual is None else check_scheme(usual),
            None if tokenizer is None else Tokenizer.from_state(tokenizer),
            tuple(map(str, values.get("columns", ()))),
        )


def _follows(labels: list[Label], ids: Ints, offsets: Ints, scheme: str) -> bool:
    try:
        grammar = Grammar(labels, scheme)
    except ValueError:  # some label has a prefix of another scheme
        return False
    return describe_ill_formed(grammar, ids, offsets)[0] <= MAX_ILL_FORMED
