"""Dakota's annotated tabular data: the evaluation's number and interface, the variables, then the responses."""

import re
from collections.abc import Iterator
from dataclasses import replace

from locum.tables.blocks import Block
from locum.tables.delimited import delimited_blocks

SIGNATURE = re.compile(r"\A\s*%(?:eval_id|mcmc_id)\b")
_DEFAULT_RESPONSE = re.compile(r"(?:response_fn|obj_fn|nln_(?:in)?eq_con|least_sq_term)(?:_\d+)?")


def read(content: bytes) -> Iterator[Block]:
    for block in delimited_blocks(content):
        results = [name for name in block.names if _DEFAULT_RESPONSE.fullmatch(name)]
        yield replace(block, identifiers=block.names[:1], results=results)
