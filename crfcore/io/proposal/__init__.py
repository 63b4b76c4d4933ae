"""All guessing about files: the parts of a dialect that the user left open, proposed from a sample."""

from crfcore.io.corpus import Options
from crfcore.io.json_records import Records
from crfcore.io.proposal.keys import propose_keys
from crfcore.io.proposal.layout import propose_layout
from crfcore.io.proposal.roles import propose_roles
from crfcore.io.table import Table


def propose(name: str, sample: str | Table | Records, given: Options) -> Options:
    """`given`, with what the sample settles filled in. What it leaves in doubt is a ValueError that asks.

    Text shows how to parse a file, and the table or the records parsed from it show what is where.
    """
    if isinstance(sample, str):
        return propose_layout(name, sample, given)
    return propose_roles(sample, given) if isinstance(sample, Table) else propose_keys(name, sample, given)
