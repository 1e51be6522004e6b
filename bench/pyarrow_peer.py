#!/usr/bin/env python3
"""Times pyarrow.csv.read_csv on a tab-separated table, with its defaults otherwise. Prints one JSON line."""

import json
import sys
import time

from pyarrow import csv

start = time.perf_counter()
table = csv.read_csv(sys.argv[1], parse_options=csv.ParseOptions(delimiter="\t"))
print(json.dumps({"step_ms": 1e3 * (time.perf_counter() - start), "shape": table.shape}))
