"""Lists the using-declarations and namespace aliases that their C++ file never uses.

clang-tidy looks for these only in the file that it is given, and `./dev lint` gives it a folder.
"""

import re
import sys
from pathlib import Path

DECLARATION = re.compile(r"^\s*(?:using [\w:]+::(\w+);|namespace (\w+) = [\w:]+;)", re.MULTILINE)


def unused_names(source: str) -> list[str]:
    names = [used or alias for used, alias in DECLARATION.findall(source)]
    code = re.sub(r"//.*", "", DECLARATION.sub("", source))
    return [name for name in names if not re.search(rf"\b{name}\b", code)]


def main() -> int:
    findings = [
        f"{path}: '{name}' is declared but not used"
        for path in sys.argv[1:]
        for name in unused_names(Path(path).read_text())
    ]
    for finding in findings:
        print(finding)
    return 1 if findings else 0


if __name__ == "__main__":
    sys.exit(main())
