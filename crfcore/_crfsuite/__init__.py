"""The conventions of CRFsuite that both `CRF` and the stand-in for python-crfsuite show to users."""
