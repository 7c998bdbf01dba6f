import tokenizers
from transformers import AutoTokenizer

from coalition_baselines.language.framing import asking, frame


def test_a_base_model_gets_plain_lines(tiny_qwen):
    tokenizer = AutoTokenizer.from_pretrained(tiny_qwen)
    text = frame(tokenizer, "Bob plays.") + asking(tokenizer, "{name} is").continuation
    assert text == "Bob plays.\nBob plays.\nBob plays.\n{name} is"


def test_a_chat_model_gets_one_turn_and_one_opening_token(tiny_qwen):
    tokenizer = AutoTokenizer.from_pretrained(tiny_qwen, bos_token="<end>")
    tokenizer.chat_template = "{{ bos_token }}U:{{ messages[0].content }} A:"
    assert (
        frame(tokenizer, "Hi") + asking(tokenizer, "{name}").continuation
        == "<end>U:Hi\nHi\nHi A:{name}"
    )
    tokenizer.backend_tokenizer.post_processor = tokenizers.processors.TemplateProcessing(
        "<end> $A", special_tokens=[("<end>", 0)]
    )
    assert tokenizer.decode(tokenizer(frame(tokenizer, "Hi")).input_ids) == "<end>U:Hi\nHi\nHi A:"
