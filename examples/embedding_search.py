"""Nearest-neighbour search over a corpus that many processes share.

    python embedding_search.py publish corpus.npy       # once; the corpus outlives the process
    python embedding_search.py search queries.npy -k 5  # from any number of processes

The device holds one copy of the corpus, and a search downloads only the winners.
"""

import argparse
import json

import numpy as np

import rooftune


def unit_rows(rt: rooftune.Client, rows: rooftune.Tensor) -> rooftune.Tensor:
    """Scales each row to length 1, so that a dot product is a cosine. Zeros stay zeros."""
    squares = rt.reduce("sum", rows * rows, axis=1, keepdims=True)
    return rows * rt.rsqrt(rt.maximum(squares, 1e-30))


def main() -> None:
    parser = argparse.ArgumentParser(description="Searches shared embeddings by their cosine.")
    parser.add_argument("command", choices=["publish", "search"])
    parser.add_argument("embeddings", help="an .npy file with one embedding in each row")
    parser.add_argument("-k", type=int, default=5, help="how many neighbours")
    parser.add_argument("--name", default="corpus", help="what the corpus is shared as")
    arguments = parser.parse_args()

    with rooftune.connect() as rt, rt.batch():
        rows = unit_rows(rt, rt.upload(np.load(arguments.embeddings), "f32"))
        if arguments.command == "publish":
            rt.share(arguments.name, rows)
            return
        cosines, indices = rt.topk(rows @ rt.open(arguments.name).mT, arguments.k)
        print(
            json.dumps({"indices": indices.numpy().tolist(), "cosines": cosines.numpy().tolist()})
        )


if __name__ == "__main__":
    main()
