"""As ``pycrfsuite._logparser``: the text of a training log, read back into figures."""

import re
from fractions import Fraction

from crfcore._crfsuite.text_log import FIELDS, TextLog
from crfcore.models.log import Entry, LabelScore

__all__ = ["LabelScore", "TrainLogParser"]

_ENTRY_KEYS = {title: key for key, title in FIELDS.items()} | {"Seconds required for this iteration": "time"}
_HEADING = re.compile(r"\*{5} \w+ #(\d+) \*{5}")
_LABEL = re.compile(r" {4}(.+): \((\d+), (\d+), (\d+)\) \((.+)\)")


class TrainLogParser(TextLog):
    """Takes the fragments that a trainer's `message` receives, one at a time."""

    _stage = "start"
    _n_told = 0  # fragments that belong to past events

    def __init__(self) -> None:
        super().__init__(featgen_percent=-2)

    def feed(self, line: str) -> str | None:
        """The name of the event that this fragment ends, if any."""
        self.log.append(line)
        event = self._read(line.rstrip("\n"))
        if event is not None:
            ended_by_the_next = event in ("prepared", "optimization_end")
            end = len(self.log) - ended_by_the_next
            self.last_log, self._n_told = "".join(self.log[self._n_told : end]), end
        return event

    def _read(self, line: str) -> str | None:
        title, _, value = line.partition(": ")
        stage = self._stage
        if stage == "start":
            self._stage = "features"
            return "start"
        if heading := _HEADING.fullmatch(line):
            self._stage = "iteration"
            self.iterations.append({"num": int(heading[1]), "scores": {}})
            return "prepared" if len(self.iterations) == 1 else None
        if stage == "iteration":
            if line:
                _add_figure(self.iterations[-1], line)
                return None
            self._stage = "between"
            return "iteration"
        if stage == "features" and (line == "." or line.isdecimal()):
            self.featgen_percent += 2
            return "featgen_progress"
        if title == "Number of features":
            self.featgen_num_features = int(value)
        elif title == "Total seconds required for training":
            self.training_seconds = float(value)
        elif title == "Seconds required" and stage == "features":
            self._stage, self.featgen_seconds = "between", float(value)
            return "featgen_end"
        elif title == "Seconds required" and stage == "storing":
            self.storing_seconds = float(value)
        elif line == "Storing the model":
            self._stage = "storing"
            return "optimization_end" if self.iterations else "prepare_error"
        return "end" if stage == "storing" and not line else None


def _add_figure(entry: Entry, line: str) -> None:
    title, _, value = line.partition(": ")
    if label := _LABEL.fullmatch(line):
        ratios = [0.0 if "*" in ratio else float(ratio) for ratio in label[5].split(", ")]
        entry["scores"][label[1]] = LabelScore._make([int(label[2]), int(label[3]), int(label[4]), *ratios])
    elif title in _ENTRY_KEYS:
        entry[_ENTRY_KEYS[title]] = int(value) if value.isdecimal() else float(value)
    elif title.startswith("Macro-average"):
        for name, mean in zip(("precision", "recall", "f1"), value.strip("()").split(", "), strict=True):
            entry[f"avg_{name}"] = float(mean)
    elif title.endswith(" accuracy"):
        key = title.lower().replace(" ", "_")
        right, _, total, _ = value.split()
        entry[key] = Fraction(int(right), int(total))
        entry[f"{key}_float"] = float(entry[key])
