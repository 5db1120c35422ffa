"""sentence-transformers on ONNX Runtime, OpenVINO or torchao, as a process that answers lines of JSON.

The first two need transformers 4, so this runs in an environment of its own, and imports nothing from the project.
Its first line of input holds the arguments of `load`. Each later one, of texts and a batch size, gets their vectors.
"""

import json
import sys
import tempfile
from pathlib import Path
from typing import Any

import sentence_transformers
import torch

CALIBRATION_ESSAYS = 32


def load(folder: str, source: str, back_end: str, precision: str, threads: int, texts: list[str]) -> Any:
    library: Any = sentence_transformers
    torch.set_num_threads(threads)
    options: dict[str, Any] = {}
    if back_end == "torchao":
        from torchao.quantization import Int8DynamicActivationInt8WeightConfig, quantize_

        model = library.SentenceTransformer(source, device="cpu")
        quantize_(model, Int8DynamicActivationInt8WeightConfig())
        model.to = lambda *_: model  # `encode` moves the weights to where they are, which these cannot bear
        return model
    if back_end == "onnx":
        from onnxruntime import SessionOptions

        options["session_options"] = session = SessionOptions()
        session.intra_op_num_threads = threads
    else:  # unless told otherwise, OpenVINO uses bf16 where it can
        hint = {"INFERENCE_PRECISION_HINT": "f32"} if precision == "fp32" else {}
        options["ov_config"] = {"INFERENCE_NUM_THREADS": threads, **hint}
    model = library.SentenceTransformer(
        source, device="cpu", backend=back_end, model_kwargs={"export": True, **options}
    )
    if precision != "int8":
        return model
    model.save_pretrained(folder)
    if back_end == "onnx":
        library.export_dynamic_quantized_onnx_model(model, "avx512_vnni", folder, file_suffix="int8")
        options["file_name"] = "onnx/model_int8.onnx"
    else:
        from optimum.intel import OVQuantizationConfig

        data = Path(folder, "calibration")
        data.mkdir()
        (data / "train.jsonl").write_text("\n".join(json.dumps({"text": text}) for text in texts), "utf-8")
        sample = {"dataset_name": str(data), "dataset_config_name": "default", "dataset_split": "train"}
        config = OVQuantizationConfig(num_samples=min(len(texts), CALIBRATION_ESSAYS))
        library.export_static_quantized_openvino_model(
            model, config, folder, column_name="text", file_suffix="int8", **sample
        )
        options["file_name"] = "openvino/openvino_model_int8.xml"
    return library.SentenceTransformer(folder, device="cpu", backend=back_end, model_kwargs=options)


def main() -> None:
    answers, sys.stdout = sys.stdout, sys.stderr  # the libraries print
    with tempfile.TemporaryDirectory() as folder:
        model = load(folder, **json.loads(sys.stdin.readline()))
        for line in sys.stdin:
            texts, at_once = json.loads(line)
            vectors = model.encode(texts, batch_size=at_once, show_progress_bar=False)
            print(json.dumps(vectors.tolist()), file=answers, flush=True)


if __name__ == "__main__":
    main()
