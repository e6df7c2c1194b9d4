import json

import numpy as np
import pytest
import tokenizers
import torch
import transformers

import feedline as fl
from feedline import text

CHAT = [
    {"role": "system", "content": "Be brief."},
    {"role": "user", "content": "Say yes"},
    {"role": "assistant", "content": "yes"},
    {"role": "user", "content": "Größe 北京?"},
    {"role": "assistant", "content": "北京 is large"},
]
EACH, PROMPT = "{% for m in messages %}", "{% if add_generation_prompt %}<|s|>assistant\n{% endif %}"
TURNS = EACH + "<|s|>{{ m.role }}\n{{ m.content }}<|e|>{% endfor %}"
TEMPLATES = {
    "plain": TURNS + PROMPT,
    "without a prompt": TURNS,
    "marked": EACH + "<|s|>{{ m.role }}\n{% if m.role == 'assistant' %}{% generation %}{{ m.content }}<|e|>"
    "{% endgeneration %}{% else %}{{ m.content }}<|e|>{% endif %}{% endfor %}",
    "moves the system prompt": "{% for m in messages[1:] %}{% if m.role == 'user' %}[I]"
    "{% if loop.revindex <= 2 %}{{ messages[0].content }} {% endif %}{{ m.content }}[/I]\n"
    "{% else %}{{ m.content }}<|e|>{% endif %}{% endfor %}",
    "prompts for thoughts": TURNS + "{% if add_generation_prompt %}<|s|>assistant\n<think>{% endif %}",
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    tokenizer = tokenizers.ByteLevelBPETokenizer()
    tokenizer.train_from_iterator([m["content"] for m in CHAT] * 3, 300, special_tokens=["<|s|>", "<|e|>"])
    folder = tmp_path_factory.mktemp("tokenizer")
    wrapped = transformers.PreTrainedTokenizerFast(tokenizer_object=tokenizer._tokenizer, eos_token="<|e|>")
    wrapped.chat_template = TEMPLATES["plain"]
    wrapped.save_pretrained(folder)
    return folder


def learned(folder, labels):
    return tokenizers.Tokenizer.from_file(str(folder / "tokenizer.json")).decode(labels[labels != -100], False)


@pytest.mark.parametrize("name", TEMPLATES)
def test_the_ids_are_those_of_transformers_and_the_labels_are_the_answers(folder, name):
    theirs = transformers.AutoTokenizer.from_pretrained(folder)
    for train_on, expected in (("assistant", "yes<|e|>北京 is large<|e|>"), ("last", "北京 is large<|e|>")):
        ids, labels = text.ApplyChatTemplate(folder, template=TEMPLATES[name], train_on=train_on)(CHAT)
        assert ids.tolist() == theirs.apply_chat_template(CHAT, chat_template=TEMPLATES[name], return_dict=False)
        assert ((labels == ids) | (labels == -100)).all()
        assert learned(folder, labels) == expected


def test_a_template_that_drops_earlier_reasoning(folder):
    template = TURNS.replace("m.content", "m.content if loop.last else m.content.split('</think>')[-1]") + PROMPT
    chat = [m | {"content": f"<think>hm</think>{m['content']}"} if m["role"] == "assistant" else m for m in CHAT]
    _, labels = text.ApplyChatTemplate(folder, template=template)(chat)
    assert learned(folder, labels) == "yes<|e|><think>hm</think>北京 is large<|e|>"


def test_tool_calls_from_a_table_whose_messages_have_different_keys(folder, tmp_path):
    call = "{% if m.tool_calls is defined %}{{ m.tool_calls | tojson }}{% endif %}{{ m.content }}"
    template = "{{ tools | tojson }}" + TURNS.replace("{{ m.content }}", call) + PROMPT
    chat = [CHAT[1], {"role": "assistant", "tool_calls": [{"name": "f"}]}, {"role": "tool", "content": "1"}, CHAT[2]]
    (tmp_path / "a.jsonl").write_text(json.dumps({"messages": chat, "tools": [{"name": "f"}]}))
    rows = fl.JsonLinesDataset(tmp_path / "a.jsonl")
    ((ids, labels),) = rows.map(text.ApplyChatTemplate(folder, template=template), ["messages", "tools"])
    assert learned(folder, ids).startswith('[{"name": "f"}]<|s|>user')
    assert learned(folder, labels) == '[{"name": "f"}]<|e|>yes<|e|>'


def test_what_cannot_be_learned_from_is_named(folder):
    rows = fl.GeneratorDataset(lambda: [(CHAT[1:3],), (CHAT,)], ["messages"])
    with pytest.warns(fl.FeedlineWarning, match="learns nothing.*within max_length"):
        assert [len(ids) for ids, _ in rows.map(text.ApplyChatTemplate(folder, max_length=30))][1] == 30
    with pytest.raises(ValueError, match=r"message 0 has the keys \['from', 'value'\]"):
        text.ApplyChatTemplate(folder)([{"from": "human", "value": "hello"}])
    with pytest.raises(ValueError, match="no tokenizer at"):
        text.ApplyChatTemplate(folder / "missing")


@pytest.mark.parametrize("attention", ["eager", "sdpa"])
def test_a_model_has_the_same_loss_on_packed_conversations_as_on_padded_ones(folder, tmp_path, attention):
    chats = [CHAT[n % 2 : 3 + 2 * (n % 3 > 0)] for n in range(7)]
    (tmp_path / "a.jsonl").write_text("\n".join(json.dumps({"messages": chat}) for chat in chats))
    rows = fl.JsonLinesDataset(tmp_path / "a.jsonl").map(text.ApplyChatTemplate(folder))
    packed = rows.pack(160, aligned={"labels": -100}, strategy="best_fit").batch(7)
    padded = rows.padded_batch(7, pad_info={"labels": (None, -100)})
    (flat,), (grid,), (plain,) = (
        each.loader(output="torch", as_dict=True) for each in (packed.map(text.PaddingFree()), padded, packed)
    )
    torch.manual_seed(0)
    sizes = {"hidden_size": 16, "intermediate_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2}
    config = transformers.LlamaConfig(vocab_size=300, initializer_range=0.5, attn_implementation=attention, **sizes)
    model = transformers.LlamaForCausalLM(config)
    loss = model(**grid).loss.item()
    assert model(**flat).loss.item() == pytest.approx(loss, rel=1e-5)
    assert model(flat["input_ids"], labels=flat["labels"]).loss.item() != pytest.approx(loss, rel=1e-3)

    pieces = np.split(np.arange(flat["input_ids"].shape[1]), flat["cu_seq_lens_q"][1:-1].numpy())
    members = [{name: flat[name][0, at].tolist() for name in ("input_ids", "labels")} for at in pieces]
    assert sorted(member["input_ids"] for member in members) == sorted(ids.tolist() for ids, _ in rows)
    theirs = transformers.DataCollatorWithFlattening(return_flash_attn_kwargs=True)(members) | {"use_cache": False}
    for ours in (flat, text.PaddingFree()(plain)):
        torch.testing.assert_close(ours, theirs)
