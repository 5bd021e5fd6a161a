"""Writes this release's public names into tests/compat:  tests/e2e/run record_names.py"""

import pytest

from support import SOURCE
from support.public_names import SUBJECTS


@pytest.mark.parametrize("subject", SUBJECTS)
def test_record(new_server, cluster, subject):
    version = "{majorVersion}.{minorVersion}.{extraVersion}".format_map(new_server().start().ask("status"))
    lines = SUBJECTS[subject](cluster.node() if subject == "cluster" else new_server())
    file = SOURCE / f"tests/compat/{version}/names/{subject}.txt"
    file.parent.mkdir(parents=True, exist_ok=True)
    with file.open("x") as out:
        out.writelines(f"{line}\n" for line in sorted(lines))
