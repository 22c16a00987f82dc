"""Greedy text generation from a Llama-family checkpoint, with its key-value cache on the device.

    pip install huggingface_hub ml_dtypes safetensors tokenizers
    python generate.py HuggingFaceTB/SmolLM2-135M-Instruct "The capital of France is" --bits 8

The model is a name on the Hugging Face Hub, or a folder with config.json, tokenizer.json and
safetensors files. It does not need PyTorch.
"""

import argparse
import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import ml_dtypes  # noqa: F401  (It lets safetensors read bf16.)
import numpy as np
from huggingface_hub import snapshot_download
from safetensors import safe_open
from tokenizers import Tokenizer
from tokenizers.decoders import DecodeStream

import rooftune
from rooftune import QuantizedMatrix, Tensor

PROMPT_BLOCK = 32  # A prompt is padded to a multiple of this, so that few lengths are traced.


def rotary_angles(config: dict[str, Any], size: int, length: int) -> Any:
    """The [length, size / 2] angles by which each position turns a head."""
    rope = config.get("rope_parameters") or config.get("rope_scaling") or {}
    speeds = rope.get("rope_theta", config.get("rope_theta", 1e4)) ** -(
        np.arange(0, size, 2) / size
    )
    kind = rope.get("rope_type", rope.get("type", "default"))
    if kind == "llama3":  # Long waves are slowed, short ones kept, and those between blended.
        turns = rope["original_max_position_embeddings"] * speeds / (2 * np.pi)
        kept = np.interp(turns, [rope["low_freq_factor"], rope["high_freq_factor"]], [0, 1])
        speeds *= kept + (1 - kept) / rope["factor"]
    elif kind != "default":
        raise ValueError(f"unsupported rope_type {kind!r}: expected default or llama3")
    return np.outer(np.arange(length), speeds)


class Llama:
    """The weights on the device, and one compiled function that reads tokens and picks the next."""

    def __init__(
        self,
        rt: rooftune.Client,
        folder: Path,
        dtype: str,
        context: int,
        bits: int | None = None,
        group_size: int = 128,
    ) -> None:
        self.rt, self.dtype, self.context = rt, dtype, context
        self.bits, self.group_size = bits, group_size
        self.config = config = json.loads((folder / "config.json").read_text())
        if (
            config["model_type"] != "llama"
            or config.get("attention_bias")
            or config.get("mlp_bias")
        ):
            raise ValueError(f"expected a llama model without biases, not {config['model_type']}")
        self.heads = config["num_attention_heads"]
        self.kv_heads = config.get("num_key_value_heads") or self.heads
        self.head_size = config.get("head_dim") or config["hidden_size"] // self.heads
        files = [safe_open(path, "numpy") for path in folder.glob("*.safetensors")]
        self.files = {name: file for file in files for name in file.keys()}  # noqa: SIM118

        self.embedding = table = self.load("model.embed_tokens")
        self.norm = self.load("model.norm")
        tied = config.get("tie_word_embeddings", True) and "lm_head.weight" not in self.files
        head = "model.embed_tokens" if tied else "lm_head"
        self.head: Tensor | QuantizedMatrix
        if bits:  # The first and the last layer are sensitive, so they keep 8 bits.
            self.head = rt.quantize(self.read(head), 8, group_size)
            self.row_scales = rt.maximum(abs(table).max(-1).astype("f32") / 127, 1e-30)[:, None]
            to_codes = rt.compile(lambda x, scales: (x / scales).round().astype("i8"))
            self.embedding = to_codes(table, self.row_scales)
        else:
            self.head = self.embedding if tied else self.load(head)
        self.layers = [self.load_layer(i) for i in range(config["num_hidden_layers"])]
        angles = rotary_angles(config, self.head_size, context + PROMPT_BLOCK)[:, None, None]
        self.cos = rt.upload(np.cos(angles), "f32")
        self.sin = rt.upload(np.sin(angles) * [[-1], [1]], "f32")
        self.step = rt.compile(self.forward)

    def read(self, *names: str) -> Any:
        """A weight, or several as one with their rows joined."""
        parts = [self.files[f"{name}.weight"].get_tensor(f"{name}.weight") for name in names]
        return np.concatenate(parts) if parts[1:] else parts[0]

    def load(self, *names: str) -> Tensor:
        return self.rt.upload(self.read(*names), self.dtype)

    def load_matrix(self, *names: str) -> Tensor | QuantizedMatrix:
        """For a weight that is only ever used as `x @ weight.mT`."""
        if not self.bits:
            return self.load(*names)
        return self.rt.quantize(self.read(*names), self.bits, self.group_size)

    def load_layer(self, number: int) -> dict[str, Any]:
        layer = f"model.layers.{number}"
        return {
            "attention_norm": self.load(f"{layer}.input_layernorm"),
            "qkv": self.load_matrix(*(f"{layer}.self_attn.{x}_proj" for x in "qkv")),
            "out": self.load_matrix(f"{layer}.self_attn.o_proj"),
            "mlp_norm": self.load(f"{layer}.post_attention_layernorm"),
            "gate_up": self.load_matrix(f"{layer}.mlp.gate_proj", f"{layer}.mlp.up_proj"),
            "down": self.load_matrix(f"{layer}.mlp.down_proj"),
        }

    def empty_caches(self) -> list[Tensor]:
        shape = (self.kv_heads, self.context + PROMPT_BLOCK, self.head_size)
        with self.rt.batch():
            return [self.rt.empty(shape, self.dtype) for _ in range(2 * len(self.layers))]

    def read_tokens(
        self, tokens: Any, start: Any, caches: list[Tensor]
    ) -> tuple[Tensor, list[Tensor]]:
        """Runs the layers on tokens from position `start`. Returns their states, and the caches."""
        rt, length, eps = self.rt, len(tokens), self.config["rms_norm_eps"]
        positions, end = start + rt.arange(length), start + length
        cos, sin = self.cos[positions], self.sin[positions]
        x, updated = self.embedding[tokens], []
        if self.bits:
            x = (x * self.row_scales[tokens]).astype(self.dtype)
        for i, layer in enumerate(self.layers):
            qkv = rt.rms_norm(x, layer["attention_norm"], eps) @ layer["qkv"].mT
            qkv = qkv.reshape(length, -1, self.head_size)
            halves = qkv[:, : -self.kv_heads].reshape(length, -1, 2, self.head_size // 2)
            turned = (halves * cos + halves[:, :, ::-1] * sin).astype(self.dtype)
            qk = turned.reshape(length, -1, self.head_size).swap_dims(0, 1)
            q, k, v = qk[: self.heads], qk[self.heads :], qkv[:, -self.kv_heads :].swap_dims(0, 1)
            keys = rt.update_slice(caches[2 * i], k, (0, start, 0), donate=True)
            values = rt.update_slice(caches[2 * i + 1], v, (0, start, 0), donate=True)
            updated += [keys, values]
            mixed = rt.attention(q, keys, values, causal="end", key_counts=end)
            x = x + mixed.swap_dims(0, 1).reshape(length, -1) @ layer["out"].mT
            both = rt.rms_norm(x, layer["mlp_norm"], eps) @ layer["gate_up"].mT
            gate, up = both.reshape(length, 2, -1).swap_dims(0, 1)
            x = x + (rt.silu(gate) * up) @ layer["down"].mT
        return x, updated

    def logits(self, x: Tensor) -> Tensor:
        return self.rt.matmul(
            self.rt.rms_norm(x, self.norm, self.config["rms_norm_eps"]), self.head.mT
        )

    def forward(
        self, tokens: Any, start: Any, count: Any, caches: list[Tensor]
    ) -> tuple[Tensor, Tensor, list[Tensor]]:
        """Reads `count` tokens from position `start`. Returns the next, its position and caches."""
        x, caches = self.read_tokens(tokens, start, caches)
        last = x if len(tokens) == 1 else x[count[None] - 1]
        return self.logits(last).argmax(-1), start + count, caches

    def generate(self, prompt: Sequence[int], limit: int) -> Iterator[int]:
        """Yields `limit` tokens. Each goes back into the model without leaving the device."""
        if not 0 < len(prompt) <= self.context - limit:
            raise ValueError(f"the prompt must have 1 to {self.context - limit} tokens")
        rt, one = self.rt, self.rt.upload(np.int64(1))
        padded, caches = np.pad(prompt, (0, -len(prompt) % PROMPT_BLOCK)), self.empty_caches()
        token, position, caches = self.step(padded, np.int64(0), np.int64(len(prompt)), caches)
        for _ in range(limit):
            with rt.batch():  # One call, which returns while the device runs the next step.
                previous = token
                previous.copy_to_host_async()
                token, position, caches = self.step(token, position, one, caches)
            yield previous.item()


def find_model(name: str) -> Path:
    if Path(name).is_dir():
        return Path(name)
    return Path(snapshot_download(name, allow_patterns=["*.json", "*.safetensors"]))


def main() -> None:
    parser = argparse.ArgumentParser(description="Continues a text, greedily.")
    parser.add_argument("model", help="a name on the Hugging Face Hub, or a folder")
    parser.add_argument("prompt")
    parser.add_argument("--tokens", type=int, default=64, help="the most to generate")
    parser.add_argument("--dtype", default="bf16", choices=["bf16", "f16", "f32"])
    parser.add_argument("--bits", type=int, choices=[4, 8], help="quantizes the weights")
    parser.add_argument("--group-size", type=int, default=128, help="weights that share a scale")
    arguments = parser.parse_args()

    folder = find_model(arguments.model)
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    prompt = tokenizer.encode(arguments.prompt).ids
    with rooftune.connect() as rt:
        context = len(prompt) + arguments.tokens
        model = Llama(rt, folder, arguments.dtype, context, arguments.bits, arguments.group_size)
        stream = DecodeStream(prompt, skip_special_tokens=True)
        print(arguments.prompt, end="", flush=True)
        for token in model.generate(prompt, arguments.tokens):
            if token in np.ravel(model.config.get("eos_token_id")):
                break
            print(stream.step(tokenizer, token) or "", end="", flush=True)
        print()


if __name__ == "__main__":
    main()
