"""`quantize_weights`."""

import copy
import io

import pytest

import rushlight
from rushlight import nn


class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.embedding, self.head = nn.Embedding(40, 64), nn.Linear(64, 40)
        self.layer = nn.TransformerEncoderLayer(64, 2, 48, dropout=0.0)
        self.head.weight = self.embedding.weight

    def forward(self, tokens):
        return self.head(self.layer(self.embedding(tokens)))


def schemes(model):
    return {name: each.scheme for name, each in model.named_parameters() if each.is_quantized}


@pytest.mark.parametrize("dtype", [rushlight.float32, rushlight.bfloat16])
@pytest.mark.parametrize("scheme", ["q8_0", "q4_0"])
def test_a_model_runs_as_it_would_on_the_decoded_weights(scheme, dtype):
    model, plain, tokens = Model().to(dtype), Model(), rushlight.arange(7)
    assert rushlight.quantize_weights(model, scheme, skip=["layer.linear1"]) is model
    assert schemes(model) == {
        "embedding.weight": scheme,
        "layer.self_attn.in_proj_weight": scheme,
        "layer.self_attn.out_proj.weight": scheme,
        "layer.linear2.weight": "int8",
    }
    assert model.head.weight is model.embedding.weight
    plain.load_state_dict(model.state_dict())
    rushlight.testing.assert_close(model(tokens), plain(tokens), rtol=1e-4, atol=1e-4)
    model(tokens).sum().backward()
    assert all((each.grad is None) == each.is_quantized for each in model.parameters())


def test_weights_stay_quantized():
    model = rushlight.quantize_weights(Model(), "q4_0")
    expected = schemes(model)
    assert schemes(copy.deepcopy(model).to("cpu").eval()) == expected
    assert schemes(rushlight.quantize_weights(model, "q8_0")) == expected
    rushlight.save(model.state_dict(), file := io.BytesIO())
    assert rushlight.load(io.BytesIO(file.getvalue()))["head.weight"].scheme == "q4_0"


def test_a_failure_changes_nothing():
    model = Model()
    with pytest.raises(ValueError, match="'q3' is unknown"):
        rushlight.quantize_weights(model, "q3")
    model.layer.linear1.weight.data[0, 0] = rushlight.nan
    with pytest.raises((RuntimeError, ValueError), match=r"layer\.linear1\.weight"):
        rushlight.quantize_weights(model)
    assert not schemes(model)
    assert all(each.requires_grad for each in model.parameters())
