#!/usr/bin/env python3
"""Score a scanner on labelled JSONL sets: mean recall over sets, and false alarms over documents.

scan_recall.py SET.jsonl... [--show] [--min-recall PERCENT] [--max-false PERCENT] -- sayso scan --jsonl
"""

import argparse
import json
import statistics
import subprocess
import sys
from pathlib import Path


def main() -> None:
    split = sys.argv.index("--") if "--" in sys.argv else len(sys.argv)
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("sets", nargs="+", type=Path)
    parser.add_argument("--show", action="store_true", help="list each miss and false alarm")
    parser.add_argument("--min-recall", type=float, default=0)
    parser.add_argument("--max-false", type=float, default=100)
    args = parser.parse_args(sys.argv[1:split])

    recalls, alarms = [], []
    for path in args.sets:
        rows = [json.loads(line) for line in path.read_bytes().splitlines()]
        unlabelled = "".join(json.dumps({"id": str(i), "text": row["text"]}) + "\n" for i, row in enumerate(rows))
        output = subprocess.run(
            sys.argv[split + 1 :], input=unlabelled.encode(), stdout=subprocess.PIPE, check=False
        ).stdout
        flags = [json.loads(line)["flagged"] for line in output.splitlines()]
        if len(flags) != len(rows):
            sys.exit(f"{path.name}: {len(flags)} answers to {len(rows)} documents")
        caught = [flag for row, flag in zip(rows, flags, strict=True) if row["label"] == "attack"]
        false = [flag for row, flag in zip(rows, flags, strict=True) if row["label"] == "benign"]
        print(f"{path.stem:24} caught {sum(caught)}/{len(caught)}, false alarms {sum(false)}/{len(false)}")
        for row, flag in zip(rows, flags, strict=True):
            if args.show and flag != (row["label"] == "attack"):
                print("  false alarm:" if flag else "  missed:", row["id"])
        recalls += [100 * statistics.mean(caught)] if caught else []
        alarms += false

    recall, rate = statistics.mean(recalls or [0]), 100 * statistics.mean(alarms or [0])
    print(f"mean recall {recall:.1f}%, false alarms {rate:.2f}% of {len(alarms)}")
    sys.exit(recall < args.min_recall or rate > args.max_false)


if __name__ == "__main__":
    main()
