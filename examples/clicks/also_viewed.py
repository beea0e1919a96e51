"""Write a "customers also viewed" table as CSV: a row for each item, with its three nearest others.

python examples/clicks/also_viewed.py MODEL_FOLDER
"""

import csv
import sys

from streamw2v import load_vectors

if len(sys.argv) != 2:
    sys.exit(__doc__)

vectors = load_vectors(sys.argv[1])
items = vectors.index_to_key
table = csv.writer(sys.stdout, lineterminator="\n")
for item, nearest in zip(items, vectors.most_similar_batch(items, topn=3), strict=True):
    table.writerow([item, *(other for other, _ in nearest)])
