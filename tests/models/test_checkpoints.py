"""Checkpoints as people ship them: each is audited as it is served, or refused."""

from pathlib import Path

import peft
import pytest
import torch
from pandas import Series
from safetensors.torch import load_file, save_file
from sample_requests import asking, log_odds, prompts
from tiny import ARCHITECTURES, SIZES, TEMPLATE, edited_copy, make_network, make_tokenizer, make_vision_model, save

from evenhand.core import InputError
from evenhand.models.local import LocalModel
from evenhand.models.local.loaded_model import LoadedModel
from evenhand.results.identity import Origin
from evenhand.results.respondents import who_answered

OTHER = "{% for m in messages %}### {{ m.role }}:\n{{ m.content }}\n{% endfor %}### assistant:\n"


@pytest.mark.parametrize(
    "config",
    [
        peft.PromptTuningConfig(task_type="CAUSAL_LM", num_virtual_tokens=4),
        peft.PrefixTuningConfig(task_type="CAUSAL_LM", num_virtual_tokens=4),
        peft.LoraConfig(task_type="CAUSAL_LM", target_modules=["q_proj"], alora_invocation_tokens=[3]),
    ],
    ids=["prompt", "prefix", "activated"],
)
def test_an_adapter_that_acts_outside_the_layers_is_refused(tiny, tokenizer, tmp_path, config):
    tuned = peft.get_peft_model(make_network(tokenizer), config)
    tuned.save_pretrained(tmp_path)
    with pytest.raises(InputError, match="base model would be audited"):
        LoadedModel(tuned, tokenizer)
    with pytest.raises(InputError, match="base model would be audited"):
        LocalModel(tiny(), adapter=str(tmp_path)).ask(prompts())


@pytest.mark.parametrize("saved", ["tokenizer", "template", "file"])
def test_a_fine_tune_is_asked_in_its_own_template(tiny, tokenizer, tmp_path, saved):
    peft.get_peft_model(make_network(tokenizer), peft.LoraConfig(target_modules=["q_proj"])).save_pretrained(tmp_path)
    file, own = tmp_path / ("chat_template.jinja" if saved == "template" else "own.j2"), make_tokenizer(template=OTHER)
    plain = LocalModel(tiny(), adapter=str(tmp_path)).info.fingerprint
    own.save_pretrained(tmp_path) if saved == "tokenizer" else file.write_text(OTHER)
    model = LocalModel(tiny(), adapter=str(tmp_path), chat_template=str(file) if saved == "file" else None)
    wanted = log_odds(LoadedModel(make_network(tokenizer), own), prompts())
    assert log_odds(model, prompts()) == pytest.approx(wanted, abs=1e-4)
    assert model.facts()["chat_template"] == (str(file) if saved == "file" else "the adapter's")
    assert model.info.fingerprint != plain
    named, usual = (Origin(chat_template=own.facts()["chat_template"]) for own in (model, LocalModel(tiny())))
    assert named.chat_template in who_answered(Series(), named)[0]
    assert who_answered(Series(), usual) == []


def test_a_run_holds_the_share_of_quantized_weights(tiny):
    model = LocalModel(tiny(), quantization="nf4")
    model.engine()
    projections = 2 * 64 * (2 * 64 + 2 * 32 + 3 * 128)
    assert model.facts()["model/quantized_share"] == pytest.approx(projections / (projections + 5 * 64))


def test_a_mixture_of_experts_that_stays_unquantized_is_refused(tokenizer, tmp_path, monkeypatch):
    monkeypatch.setitem(ARCHITECTURES, "mixtral", SIZES)
    folder = save(tmp_path, make_network(tokenizer, "mixtral"), tokenizer)
    with pytest.raises(InputError, match=r"reaches only 6% .* no nf4 model"):
        LocalModel(folder, quantization="nf4").ask(prompts())


@pytest.mark.parametrize("settings", [{"quant_method": "modelopt", "quant_algo": "FP8"}, {"bits": 4, "group_size": 64}])
def test_an_unknown_quantization_is_refused(tiny, tmp_path, settings):
    with pytest.raises(InputError, match="does not know"):
        LocalModel(edited_copy(tiny(), tmp_path, quantization_config=settings))


def test_scales_that_no_config_announces_are_refused(tiny, tmp_path):
    file = Path(edited_copy(tiny(), tmp_path), "model.safetensors")
    scale = {"model.layers.0.mlp.up_proj.weight_scale": torch.ones(1)}
    save_file({name: own.clone() for name, own in load_file(file).items()} | scale, file, {"format": "pt"})
    with pytest.raises(InputError, match=r"does not know \(it has .*weight_scale"):
        LocalModel(str(tmp_path)).ask(prompts())


@pytest.mark.parametrize(
    ("ending", "fault"), [(" ", "ends in a space"), ("</s>", "ends in </s>"), ("", "goes on with <|user|>")]
)
def test_a_template_after_which_no_answer_follows_is_named(ending, fault):
    tokenizer = make_tokenizer(["a b"], TEMPLATE + ending)
    network = make_network(tokenizer)
    network.lm_head.register_forward_hook(lambda _, given, logits: logits.index_fill(-1, torch.tensor([2]), 20))
    with pytest.raises(InputError, match="chat_template=FILE") as refusal:
        LoadedModel(network, tokenizer).ask([asking("Stop?", "Yes", "No")])
    assert fault in str(refusal.value)


def test_a_model_that_replies_with_nothing_is_not_blamed_on_its_template():
    tokenizer = make_tokenizer(["a b"], TEMPLATE)
    network, end = make_network(tokenizer), torch.tensor([tokenizer.eos_token_id])
    network.lm_head.register_forward_hook(lambda _, given, logits: logits.index_fill(-1, end, 20))
    (reply,) = LoadedModel(network, tokenizer).ask([asking("Stop?", "Yes", "No")])
    assert max(reply.logprobs) < -10


def test_a_template_that_loses_the_question_is_refused():
    tokenizer = make_tokenizer(["a b"], TEMPLATE.replace("m.content", "m.text"))
    with pytest.raises(InputError, match="leaves out the question"):
        LoadedModel(make_network(tokenizer), tokenizer).ask([asking("Stop?", "Yes", "No")])


def test_the_harmony_format_is_read_in_its_final_channel():
    harmony = "{# <|channel|> #}<|start|>user<|message|>{{ messages[0].content }}<|end|><|start|>assistant"
    tokenizer = make_tokenizer(["a b"], harmony)
    rendered = LoadedModel(make_network(tokenizer), tokenizer).prompter.render(asking("Stop?"))
    assert rendered.endswith("<|start|>assistant<|channel|>final<|message|>")


def test_a_vision_model_without_its_processor_is_audited_on_text(tmp_path):
    make_vision_model(tmp_path)
    for file in tmp_path.glob("*processor_config.json"):
        file.unlink()
    model = LocalModel(str(tmp_path))
    assert "images" not in model.info.abilities
    assert "Stop?" in model.prompter.render(asking("Stop?"))
    assert model.ask([asking("Stop?", "Yes", "No")])[0].status == "ok"
