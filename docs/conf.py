"""Sphinx's settings. In the repository's root: python -m sphinx -W -c docs . build/site

The sources are the Markdown files where they lie, so the same links work on the site and in the repository.
"""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import crfcore
from crfcore.cli import COMMANDS

project = "crfcore"
release = crfcore.__version__
root_doc = "README"
include_patterns = ["README.md", "CHANGELOG.md", "docs/*.md"]
exclude_patterns = [".*", "build", "crfcore", "tests"]  # not worth searching

extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
html_theme = "furo"
html_show_copyright = False
myst_heading_anchors = 3
default_role = "literal"

autodoc_typehints = "none"
autodoc_member_order = "bysource"
# Members come from crfcore's own base classes, but for the prediction methods, which are listed once.
autodoc_default_options = {
    "members": True,
    "inherited-members": "Predictor, BaseEstimator, Module, BaseException, tuple, str",
}
napoleon_use_ivar = True
napoleon_use_param = False  # parameters that share a description stay together


def add_contents(app, name, source):
    """The README's tables of pages are the site's contents."""
    if name == root_doc:
        pages = re.findall(r"\]\(([\w/-]+)\.md\)", source[0].partition("## Manual")[2])
        source[0] += "\n".join(["", "```{toctree}", ":hidden:", *pages, "```"])


def add_options(app, name, source):
    """The page of the command line ends with each command's own help."""
    if name == "docs/command-line":
        source[0] += "\n## All options\n"
        for command in COMMANDS:
            text = subprocess.check_output([sys.executable, "-m", "crfcore", command, "--help"], text=True)
            source[0] += f"\n### crfcore {command}\n\n```text\n{text}```\n"


def skip_generated(app, what, name, member, skip, options):
    """What a named tuple or scikit-learn adds to a class."""
    is_field = (getattr(member, "__doc__", None) or "").startswith("Alias for field number")
    return True if is_field or re.fullmatch(r"set_\w+_request|get_metadata_routing", name) else None


def add_index(app, error):
    if error is None and app.builder.name == "html":
        shutil.copyfile(Path(app.outdir, f"{root_doc}.html"), Path(app.outdir, "index.html"))


def setup(app):
    app.connect("source-read", add_contents)
    app.connect("source-read", add_options)
    app.connect("autodoc-skip-member", skip_generated)
    app.connect("build-finished", add_index)
