"""Which extractor goes with some data, or with a saved model."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from crfcore._state import Arrays, Values, checked_array
from crfcore.features.dict_extractor import DictExtractor
from crfcore.features.extractor import Extractor
from crfcore.features.inputs import Attributes, Input, Matrices, Row, Tokens, WrongInput
from crfcore.features.knowledge.knowledge import Knowledge
from crfcore.features.knowledge.resources import Resources
from crfcore.features.matrix_extractor import MatrixExtractor
from crfcore.features.number_extractor import Measurements, NumberExtractor, numeric_cells
from crfcore.features.sequences import is_matrix
from crfcore.features.strings import StringTable
from crfcore.features.template import Template
from crfcore.features.template_extractor import TemplateExtractor


def input_like(sequence: Any, template: Template | None) -> Input:
    """The kind of input that a sequence is. Tokens count as words until they have all been seen."""
    fold = template is None or template.is_default
    if is_matrix(sequence) and template is None:
        if not sequence.shape[1]:
            raise ValueError("the matrices in X have no columns")
        return Matrices(sequence.shape[1])
    item = sequence[0]
    if isinstance(item, str):
        return Tokens(fold=fold)
    if template is None and not isinstance(item, Row):
        return Attributes()
    if isinstance(item, int | np.integer):
        return Tokens(fold=fold)
    if isinstance(item, Mapping) or not isinstance(item, list | tuple | np.ndarray) or not len(item):
        raise WrongInput(f"a template reads tokens or rows of columns, not items such as {item!r:.60}")
    if isinstance(item, Row) and numeric_cells(item):
        if not fold:
            raise WrongInput(
                "a template reads text, and these rows hold numbers; read them with numeric_columns=[]"
            )
        return Measurements(len(item), numeric_cells(item))
    return Tokens(n_columns=len(item), fold=fold)


def new_extractor(input: Input, template: Template | None) -> Extractor:
    """An extractor that knows no attributes yet. With no template, tokens get the built-in features."""
    if isinstance(input, Tokens):
        template = template or Template.default(max(1, input.n_columns))
        suited = template.suited_to(characters=input.characters)
        return TemplateExtractor(input, StringTable(), suited, built_in=template.is_default)
    if isinstance(input, Matrices):
        return MatrixExtractor(input, StringTable())
    if isinstance(input, Measurements):
        return NumberExtractor(input, StringTable())
    return DictExtractor(StringTable())


def continued_extractor(previous: Extractor, template: Template | None) -> Extractor:
    """A copy that may grow, for a warm start."""
    if template is not None:
        same = isinstance(previous, TemplateExtractor) and previous.template.text == template.text
        if not (same or (template.default_columns and previous.is_built_in)):
            raise ValueError("warm_start needs the template that the model was trained with")
    return previous.restricted()


def informed(
    extractor: Extractor, resources: Resources, sequences: Iterable[Any], label_rows: list[Any], *, warm: bool
) -> Extractor:
    """The extractor with the outside knowledge for learning these sequences, which only that reads."""
    resources.check_input(extractor.input)
    if not isinstance(extractor, TemplateExtractor):
        return extractor
    previous = extractor.knowledge if warm else None
    return extractor.with_knowledge(resources.learn(extractor.input, sequences, label_rows, previous))


def extractor_from_state(values: Values, arrays: Arrays) -> Extractor:
    names = StringTable(checked_array(arrays, "attributes", np.uint8, None))
    if values["input"]["kind"] == Measurements.saved_as:
        return NumberExtractor.from_state(names, values, arrays)
    input = Input.from_state(values["input"])
    if isinstance(input, Tokens):
        return TemplateExtractor(
            input,
            names,
            Template(values["template"]),
            built_in=bool(values["built_in"]),
            knowledge=Knowledge.from_state(values, arrays),
        )
    if isinstance(input, Matrices):
        return MatrixExtractor(input, names)
    if isinstance(input, Attributes):
        return DictExtractor(names, values["vectors"])
    raise ValueError(f"a CRF does not take {input.name}")
