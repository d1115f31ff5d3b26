"""The permissions that the manual lists, read from its table."""

import re
from pathlib import Path

PAGE = Path(__file__).parents[3] / "docs" / "guide" / "kafka.md"
_ROW = re.compile(r"^\| (group|topic) `--([\w-]+)` \|(.*)\|(.*)\|$", re.MULTILINE)
_OPERATIONS = {
    "Read": "read",
    "Write": "write",
    "Create": "create",
    "Alter": "alter",
    "DescribeConfigs": "describe_configs",
}


def documented(names, *, optional=False):
    """Each is an operation, a kind of resource and its name, for the group and topics in `names`."""
    permissions = []
    for kind, flag, needed, more in _ROW.findall(PAGE.read_text()):
        if name := names.get(flag.replace("-", "_")):
            operations = re.findall(r"\w+", needed + more if optional else needed)
            permissions += [(_OPERATIONS[operation], kind, name) for operation in operations]
    assert permissions, f"{PAGE} has no table of permissions"
    return permissions
