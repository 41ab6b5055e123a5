"""usage: compare_junit.py FIRST.xml SECOND.xml

Prints the counts of two runs of CPython's test runner, and each test whose result differs.
"""

import collections
import sys
from pathlib import Path
from xml.etree import ElementTree


def outcome(case: ElementTree.Element) -> str:
    tags = {child.tag for child in case}
    if tags & {"failure", "error"}:
        return "failed"
    return "skipped" if "skipped" in tags else "passed"


def read_results(path: Path) -> dict[str, list[str]]:
    """The outcomes by test name. A name can occur more than once."""
    results = collections.defaultdict(list)
    for case in ElementTree.parse(path).iter("testcase"):
        results[case.get("name", "(unnamed)")].append(outcome(case))
    if not results:
        sys.exit(f"{path} holds no tests")
    return dict(results)


def main() -> int:
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    paths = [Path(argument) for argument in sys.argv[1:]]
    first, second = runs = [read_results(path) for path in paths]
    for path, results in zip(paths, runs, strict=True):
        counts = collections.Counter(each for outcomes in results.values() for each in outcomes)
        print(
            f"{path.stem}: {counts.total()} run, {counts['failed']} failed,"
            f" {counts['skipped']} skipped"
        )
    different = [name for name in sorted(first | second) if first.get(name) != second.get(name)]
    for name in different:
        print(name)
        for path, results in zip(paths, runs, strict=True):
            print(f"  {path.stem}: {', '.join(results.get(name, ['not run']))}")
    print(f"Tests that differ: {len(different)}")
    return 1 if different else 0


if __name__ == "__main__":
    sys.exit(main())
