"""Run benchmarks: `python -m benchmarks [topic ...] [--quick]`. With no topic, all of them run."""

import argparse
from importlib import import_module
from pathlib import Path

TOPICS = sorted(
    path.stem
    for path in Path(__file__).parent.glob("[a-z]*.py")
    if "\ndef main(" in path.read_text(encoding="utf-8")
)

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("topics", nargs="*", help=", ".join(TOPICS))
    parser.add_argument("--quick", action="store_true", help="small sizes, to see that it runs")
    arguments = parser.parse_args()
    if unknown := set(arguments.topics) - set(TOPICS):
        parser.error(f"no topic {unknown.pop()!r}; choose from {', '.join(TOPICS)}")
    for topic in arguments.topics or TOPICS:
        import_module(f"benchmarks.{topic}").main(quick=arguments.quick)
