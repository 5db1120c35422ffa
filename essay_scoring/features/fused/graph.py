"""Writing the layers of a BERT or a RoBERTa as a graph of ONNX Runtime's fused operators.

The graph reads one window's embeddings, shaped (tokens, hidden), so it has no padding and no mask. It gives the
first token, the mean and the maximum at each layer, shaped (layers, 3, hidden).
"""

from typing import Any

import numpy as np
import torch
from onnx import TensorProto, helper, numpy_helper
from torch import Tensor

from essay_scoring.reading.int8 import Int8Layer

INPUT, OUTPUT = "embeddings", "statistics"
FUSED = "com.microsoft"  # the domain of the fused operators
IR_VERSION, OPSET = 9, 17
FIRST_AXIS = np.array([0])


class _Graph:
    """Each method adds nodes, and gives the name of their result."""

    def __init__(self) -> None:
        self.nodes: list[Any] = []
        self.constants: list[Any] = []

    def constant(self, value: Tensor | np.ndarray) -> str:
        name = f"constant_{len(self.constants)}"
        array = value.detach().contiguous().numpy() if isinstance(value, Tensor) else value
        self.constants.append(numpy_helper.from_array(array, name))
        return name

    def outputs_of(self, count: int, operator: str, *inputs: str | Tensor | np.ndarray, **attributes: Any) -> list[str]:
        names = [value if isinstance(value, str) else self.constant(value) for value in inputs]
        outputs = [f"value_{len(self.nodes)}_{place}" for place in range(count)]
        self.nodes.append(helper.make_node(operator, names, outputs, **attributes))
        return outputs

    def add(self, operator: str, *inputs: str | Tensor | np.ndarray, **attributes: Any) -> str:
        return self.outputs_of(1, operator, *inputs, **attributes)[0]

    def linear(self, tokens: str, weight: Tensor, bias: Tensor) -> str:
        return self.add("Gemm", tokens, weight.T, bias)

    def linears(self, tokens: str, layers: list[Any]) -> list[str]:
        """Apply several layers in one multiply."""
        weight, bias = torch.cat([x.weight for x in layers]), torch.cat([x.bias for x in layers])
        return self.outputs_of(len(layers), "Split", self.linear(tokens, weight, bias), axis=1)

    def attended(self, projections: list[str], heads: int) -> str:
        """`projections` are the queries, the keys and the values."""
        batched = [self.add("Unsqueeze", tokens, FIRST_AXIS) for tokens in projections]
        return self.add("Squeeze", self.add("MultiHeadAttention", *batched, num_heads=heads, domain=FUSED), FIRST_AXIS)

    def layer(self, states: str, layer: Any, heads: int) -> str:
        attention, widening = layer.attention.self, layer.intermediate.dense
        attended = self.attended(self.linears(states, [attention.query, attention.key, attention.value]), heads)
        states = self.added_and_normalised(states, attended, layer.attention.output)
        widened = self.add("Gelu", self.linear(states, widening.weight, widening.bias), domain=FUSED)
        return self.added_and_normalised(states, widened, layer.output)

    def added_and_normalised(self, states: str, change: str, block: Any) -> str:
        """Add and normalise in steps, since SkipLayerNormalization is several times slower than they are on a CPU."""
        norm = block.LayerNorm
        summed = self.add("Add", self.linear(change, block.dense.weight, block.dense.bias), states)
        return self.add("LayerNormalization", summed, norm.weight, norm.bias, epsilon=norm.eps)

    def statistics(self, states: str) -> str:
        first = self.add("Gather", states, np.array([0]), axis=0)
        mean, greatest = (self.add(operator, states, axes=[0]) for operator in ("ReduceMean", "ReduceMax"))
        return self.add("Unsqueeze", self.add("Concat", first, mean, greatest, axis=0), FIRST_AXIS)


class _Int8Graph(_Graph):
    """The same sums as `Int8Layer`, in whole numbers."""

    def __init__(self, limit: int) -> None:
        super().__init__()
        self.limit = limit

    def linears(self, tokens: str, layers: list[Any]) -> list[str]:
        """Apply the layers apart, since each one's weights decide how the tokens are rounded for it."""
        return [self.linear(tokens, layer.weight, layer.bias) for layer in layers]

    def linear(self, tokens: str, weight: Tensor, bias: Tensor) -> str:
        layer = Int8Layer(weight.detach(), self.limit)
        rows = self.add("Mul", tokens, layer.shrinking)
        lowest, highest = (self.add(operator, rows, axes=[1]) for operator in ("ReduceMin", "ReduceMax"))
        span = self.add("Max", self.add("Sub", highest, lowest), np.array(1e-12, np.float32))
        steps = self.add("Div", span, np.array(255, np.float32))
        each_step = self.add("Reshape", steps, np.array([-1]))
        levels = self.add("QuantizeLinear", self.add("Sub", rows, lowest), each_step, axis=0)
        inputs = levels, layer.whole.T, np.array(1, np.float32), layer.scales
        products = self.add("Mul", self.add("MatMulIntegerToFloat", *inputs, domain=FUSED), steps)
        # One thin multiply adds both the bias and what each token's lowest value gives, in place of three passes.
        lowest_and_one = self.add("Pad", lowest, np.array([0, 0, 0, 1]), np.array(1, np.float32))
        return self.add("Gemm", lowest_and_one, torch.stack([layer.sums, bias]), products)


@torch.no_grad()
def graph_of(encoder: Any, int8_weight_limit: int | None) -> bytes:
    """Write the graph in fp32, or in int8 if there is a limit for the weights."""
    graph = _Int8Graph(int8_weight_limit) if int8_weight_limit else _Graph()
    layers, config, norm = encoder.encoder.layer, encoder.config, encoder.embeddings.LayerNorm
    states, statistics = graph.add("LayerNormalization", INPUT, norm.weight, norm.bias, epsilon=norm.eps), []
    for layer in layers:
        states = graph.layer(states, layer, config.num_attention_heads)
        statistics.append(graph.statistics(states))
    graph.nodes.append(helper.make_node("Concat", statistics, [OUTPUT], axis=0))
    embeddings = helper.make_tensor_value_info(INPUT, TensorProto.FLOAT, ["tokens", config.hidden_size])
    output = helper.make_tensor_value_info(OUTPUT, TensorProto.FLOAT, [len(layers), 3, config.hidden_size])
    whole = helper.make_graph(graph.nodes, "encoder", [embeddings], [output], graph.constants)
    operators = [helper.make_opsetid("", OPSET), helper.make_opsetid(FUSED, 1)]
    return helper.make_model(whole, opset_imports=operators, ir_version=IR_VERSION).SerializeToString()
