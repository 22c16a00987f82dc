"""The Python examples."""

import json
import runpy
import subprocess
import sys

import numpy as np

from tests.support.daemon import ROOT, environment


def python(daemon, *arguments):
    env = environment({"ROOFTUNE_SERVER": daemon.address})
    return subprocess.check_output([sys.executable, *arguments], env=env, text=True)


def test_two_processes_share_a_corpus(daemon, rt, tmp_path):
    generator = np.random.default_rng(0)
    corpus, queries = generator.standard_normal((3000, 64)), generator.standard_normal((4, 64))
    np.save(tmp_path / "corpus.npy", corpus)
    np.save(tmp_path / "queries.npy", queries)
    example = ROOT / "examples/embedding_search.py"
    python(daemon, example, "publish", tmp_path / "corpus.npy")
    found = json.loads(python(daemon, example, "search", tmp_path / "queries.npy"))
    rt.unshare("corpus")

    corpus, queries = (x / np.linalg.norm(x, axis=1, keepdims=True) for x in (corpus, queries))
    cosines = queries @ corpus.T
    assert found["indices"] == np.argsort(-cosines)[:, :5].tolist()
    np.testing.assert_allclose(found["cosines"], -np.sort(-cosines)[:, :5], atol=1e-6)


def test_attention_matches_numpy_in_one_call(daemon, rt):
    batch, length, width, heads = 2, 128, 256, 4
    generator = np.random.default_rng(1)
    weights = generator.standard_normal((4, width, width), np.float32) / np.float32(16)
    x = generator.standard_normal((batch, length, width), np.float32)
    example = ROOT / "examples/attention.py"
    attention = runpy.run_path(example)["Attention"](rt, rt.upload(weights), heads, length)
    with rt.batch() as report:
        y = attention(rt.upload(x))
    assert (report.calls, report.strategies) == (1, ["inplace_lhs"])

    q, k, v = ((np.float64(x) @ w).reshape(batch, length, heads, -1) for w in weights[:3])
    scores = np.tril(np.exp(np.einsum("bihd,bjhd->bhij", q, k) / np.sqrt(width / heads)))
    mixed = np.einsum("bhij,bjhd->bihd", scores / scores.sum(-1, keepdims=True), v)
    np.testing.assert_allclose(y, mixed.reshape(x.shape) @ weights[3], atol=2e-5)
    assert "calls: 1;" in python(daemon, example)
