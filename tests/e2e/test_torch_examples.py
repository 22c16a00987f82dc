"""The Python examples, against transformers."""

import runpy
import subprocess
import sys

import pytest

from tests.e2e.torch_support import STRICT, inference, torch  # noqa: F401
from tests.support.daemon import ROOT, environment

transformers = pytest.importorskip("transformers")
pytestmark = STRICT


def test_generation_matches_transformers(rt, tmp_path):
    rope = {"rope_type": "llama3", "rope_theta": 500.0, "factor": 8.0}
    rope |= {
        "low_freq_factor": 1.0,
        "high_freq_factor": 4.0,
        "original_max_position_embeddings": 32,
    }
    config = transformers.LlamaConfig(
        vocab_size=200,
        hidden_size=64,
        intermediate_size=128,
        num_hidden_layers=2,
        num_attention_heads=4,
        num_key_value_heads=2,
        rope_parameters=rope,
        initializer_range=0.3,
        eos_token_id=None,
    )
    reference = transformers.LlamaForCausalLM(config).eval()
    reference.save_pretrained(tmp_path, max_shard_size="200KB")
    model = runpy.run_path(ROOT / "examples/generate.py")["Llama"](rt, tmp_path, "f32", 64)
    for length in (1, 20, 32):
        prompt = torch.randint(200, (1, length))
        expected = reference.generate(prompt, max_new_tokens=32, do_sample=False)[0, length:]
        assert list(model.generate(prompt[0].tolist(), 32)) == expected.tolist()
    with pytest.raises(ValueError, match="1 to 4 tokens"):
        next(model.generate([1] * 5, 60))

    quantized = type(model)(rt, tmp_path, "f32", 64, bits=4, group_size=32)
    for name, weight in reference.named_parameters():
        if name.endswith(("proj.weight", "lm_head.weight")):
            weight[:] = torch.from_numpy(
                rt.quantize(weight, 8 if "head" in name else 4, 32).dequantize().numpy()
            )
        elif "embed" in name:
            scales = weight.abs().amax(-1, keepdim=True) / 127
            weight[:] = (weight / scales).round() * scales
    expected = reference.generate(prompt, max_new_tokens=32, do_sample=False)[0, length:]
    assert list(quantized.generate(prompt[0].tolist(), 32)) == expected.tolist()


@pytest.mark.long
@pytest.mark.parametrize("options", [[], ["--bits", "8"]])
def test_generation_from_a_published_checkpoint(daemon, options):
    command = [sys.executable, ROOT / "examples/generate.py", "HuggingFaceTB/SmolLM2-135M-Instruct"]
    text = subprocess.check_output(
        [*command, "The capital of France is", "--tokens", "8", *options],
        env=environment({"ROOFTUNE_SERVER": daemon.address}),
        text=True,
    )
    assert text.startswith("The capital of France is Paris")


def test_a_corpus_grows_and_is_shared(daemon, rt, tmp_path):
    example = runpy.run_path(ROOT / "examples/semantic_search.py")
    notes, path = tmp_path / "notes.txt", tmp_path / "corpus.txt"
    notes.write_bytes("\ufeffThe café opens at nine.\r\n\r\nCats sleep all day.\r\n".encode())
    corpus = example["Corpus"](rt, path)
    assert corpus.search("anything", 1) == []
    assert corpus.add(example["read_passages"](notes)) == 2
    assert corpus.add(["Cats sleep all day.", "GPUs multiply matrices.", "It may rain."]) == 2
    with daemon.connect() as other:
        reader = example["Corpus"](other, path)
        assert reader.search("graphics card", 1)[0][1] == "GPUs multiply matrices."
        found = reader.search("The café opens at nine.", 9)
    assert len(found) == 4
    assert found[0] == (pytest.approx(1, abs=1e-5), "The café opens at nine.")
