"""MiniLM, a Piper voice and Kokoro against onnxruntime. They are downloaded, so this needs GOVSH_PRETRAINED=1."""

import os
import sys

if not os.environ.get("GOVSH_PRETRAINED"):
    print("1..0 # SKIP set GOVSH_PRETRAINED=1, and install huggingface_hub")
    sys.exit()

import numpy as np
import onnx
import onnxruntime
import tap
from huggingface_hub import hf_hub_download


def agrees(path, feeds, share):
    """No element may be further off than this share of the largest."""
    options, folder = onnxruntime.SessionOptions(), tap.folder()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    [want] = onnxruntime.InferenceSession(path, options).run([], feeds)
    np.savez(folder / "inputs.npz", **feeds)
    tap.govsh(path, "-c", f"eval inputs='{folder}/inputs.npz' save='{folder}/output.npy'")
    got = np.load(folder / "output.npy")
    assert got.shape == want.shape, f"{got.shape}, not {want.shape}"
    gap = np.abs(got - want).max() / np.abs(want).max()
    print(f"# off by {gap:.1e} of the largest element")
    assert gap < share


@tap.test
def minilm():
    ids = np.random.default_rng(0).integers(1000, 20000, (2, 48))
    mask = (np.arange(48) < [[48], [30]]).astype(np.int64)
    feeds = {"input_ids": ids, "attention_mask": mask, "token_type_ids": ids % 2}
    agrees(hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"), feeds, 1e-5)


@tap.test
def piper_without_noise():
    ids = np.random.default_rng(0).integers(14, 60, (1, 24))
    feeds = {"input": ids, "input_lengths": np.array([24]), "scales": np.array([0, 1, 0], np.float32)}
    voice = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
    agrees(hf_hub_download("rhasspy/piper-voices", voice), feeds, 1e-3)


@tap.test
def kokoro_on_either_side_of_its_phases():
    """A phase near pi flips by 2 pi at the least rounding, and changes the whole waveform. So it is cut there."""
    model = onnx.load(hf_hub_download("onnx-community/Kokoro-82M-v1.0-ONNX", "onnx/model.onnx"))
    spectrum, phases = (f"/decoder/decoder/generator/{name}_output_0" for name in ("STFT", "Concat_3"))
    ids = np.array([[0, 50, 83, 54, 156, 57, 135, 16, 65, 156, 87, 158, 54, 46, 0]])
    style = np.random.default_rng(0).standard_normal((1, 256)).astype(np.float32) / 10
    feeds, path = {"input_ids": ids, "style": style, "speed": np.ones(1, np.float32)}, tap.folder() / "part.onnx"

    def save_with_output(name):
        model.graph.output[0].CopyFrom(onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, None))
        onnx.save(model, path)

    save_with_output(spectrum)
    agrees(path, feeds, 1e-2)
    save_with_output(phases)
    [feeds[phases]] = onnxruntime.InferenceSession(path).run([], feeds)
    next(node for node in model.graph.node if phases in node.output).output[0] = "unused"
    model.graph.input.append(model.graph.output[0])
    save_with_output("waveform")
    agrees(path, feeds, 1e-4)


tap.done()
