"""As ``pycrfsuite._dumpparser``: the text of `Tagger.dump`, read back."""

from crfcore._crfsuite.dump import ParsedDump

__all__ = ["CRFsuiteDumpParser", "ParsedDump"]


class CRFsuiteDumpParser:
    """Takes the lines one at a time, and fills in `result`."""

    def __init__(self) -> None:
        self.result = ParsedDump()
        self._block = ""

    def feed(self, line: str) -> None:
        line = line.lstrip().rstrip("\r\n")
        if line in ("", "}"):
            self._block = ""
        elif not self._block:
            self._block = line.removesuffix(" = {").lower()
        elif self._block == "fileheader":
            name, _, value = line.partition(": ")
            self.result.header[name] = value
        elif self._block in ("labels", "attributes"):
            number, _, name = line.partition(": ")
            getattr(self.result, self._block)[name] = number
        else:
            pair, _, weight = line.partition(" ")[2].rpartition(": ")
            source, _, label = pair.rpartition(" --> ")
            getattr(self.result, self._block)[source, label] = float(weight)
