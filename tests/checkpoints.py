"""Tiny random checkpoints of every family, built and saved by `transformers` itself."""

import io
import json
import re
import shutil
from collections import Counter
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import sentencepiece
import tokenizers as tk
import torch
import transformers as tf

from attnviz.models.hub.samples import ARTICLE, CALIBRATION_SENTENCES

TEXT = [ARTICLE, *CALIBRATION_SENTENCES]


def _wrap(tokenizer, template, specials):
    pairs = [(token, tokenizer.token_to_id(token)) for token in specials]
    tokenizer.post_processor = tk.processors.TemplateProcessing(
        single=template, special_tokens=pairs
    )
    return tf.PreTrainedTokenizerFast(tokenizer_object=tk.Tokenizer.from_str(tokenizer.to_str()))


def byte_pairs(template="<s> $A </s>"):
    tokenizer, specials = tk.ByteLevelBPETokenizer(), ["<s>", "<pad>", "</s>", "<unk>"]
    tokenizer.train_from_iterator(TEXT, 300, special_tokens=specials, show_progress=False)
    return _wrap(tokenizer, template, specials)


def count_pieces(text):
    """Every character and the frequent words. The `tokenizers` trainers break ties at random."""
    words = Counter(re.findall(r"\w\w+", text))
    return sorted(set(text) - {" "}), [word for word, _ in words.most_common(40)]


def word_pieces():
    characters, words = count_pieces(" ".join(TEXT).lower())
    specials = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]
    pieces = [*specials, *characters, *(f"##{c}" for c in characters), *words]
    tokenizer = tk.BertWordPieceTokenizer({piece: index for index, piece in enumerate(pieces)})
    return _wrap(tokenizer, "[CLS] $A [SEP]", ["[CLS]", "[SEP]"])


def unigrams():
    characters, words = count_pieces(" ".join(TEXT))
    specials = ["<pad>", "</s>", "<unk>"]
    pieces = [*specials, "▁", *characters, *(f"▁{word}" for word in words)]
    tokenizer = tk.SentencePieceUnigramTokenizer()
    tokenizer.model = tk.models.Unigram([(piece, -1.0) for piece in pieces], unk_id=2)
    tokenizer.add_special_tokens(specials)
    return _wrap(tokenizer, "$A </s>", specials)


def marian_tokenizer(directory):
    pieces = ["</s>", "<unk>", ">>fra<<"]
    for name, text in (("source", TEXT), ("target", [line[::-1] for line in TEXT])):
        model = io.BytesIO()
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=iter(text), model_writer=model, vocab_size=90, minloglevel=2
        )
        (directory / f"{name}.spm").write_bytes(model.getvalue())
        processor = sentencepiece.SentencePieceProcessor(model_proto=model.getvalue())
        pieces += [processor.id_to_piece(id_) for id_ in range(89, 2, -1)]
    numbering = {piece: id_ for id_, piece in enumerate(dict.fromkeys([*pieces, "<pad>"]))}
    (directory / "vocab.json").write_text(json.dumps(numbering))
    return tf.MarianTokenizer(
        *(str(directory / n) for n in ("source.spm", "target.spm", "vocab.json"))
    )


def _t5(directory, **options):
    sizes = {"d_model": 16, "d_kv": 6, "d_ff": 24, "num_layers": 2, "num_heads": 3}
    near = {"relative_attention_num_buckets": 8, "relative_attention_max_distance": 10}
    tokenizer = unigrams()
    config = tf.T5Config(
        vocab_size=len(tokenizer) + 4, decoder_start_token_id=0, **sizes, **near, **options
    )
    return tf.T5ForConditionalGeneration(config), tokenizer, {}


def _flan(directory):
    options = {"feed_forward_proj": "gated-gelu", "tie_word_embeddings": False}
    model, tokenizer, _ = _t5(directory, num_decoder_layers=1, **options)
    model.lm_head.weight = torch.nn.Parameter(torch.randn_like(model.lm_head.weight))
    return (
        model,
        tokenizer,
        {"suppress_tokens": [5, 6], "begin_suppress_tokens": list(range(7, 60))},
    )


def _bart_sizes(tokenizer):
    sizes = {"layers": 2, "attention_heads": 2, "ffn_dim": 24}
    both = {f"{side}_{k}": v for side in ("encoder", "decoder") for k, v in sizes.items()}
    return both | {"vocab_size": len(tokenizer), "d_model": 16, "max_position_embeddings": 128}


def _bart(directory):
    tokenizer = byte_pairs()
    model = tf.BartForConditionalGeneration(tf.BartConfig(**_bart_sizes(tokenizer)))
    search = {"num_beams": 3, "length_penalty": 2.0, "min_length": 5, "max_length": 11}
    return model, tokenizer, search | {"forced_bos_token_id": 0, "no_repeat_ngram_size": 2}


def _marian(directory):
    tokenizer = marian_tokenizer(directory)
    pad = tokenizer.pad_token_id
    ids = {"pad_token_id": pad, "decoder_start_token_id": pad, "eos_token_id": 0}
    options = {"activation_function": "swish", "scale_embedding": True, "forced_eos_token_id": 0}
    model = tf.MarianMTModel(tf.MarianConfig(**_bart_sizes(tokenizer), **ids, **options))
    pairs = [[first, first] for first in range(3, pad)]
    return (
        model,
        tokenizer,
        {"bad_words_ids": [[pad], *pairs], "renormalize_logits": True, "num_beams": 2},
    )


def _bert(tokenizer, hidden=16):
    sizes = {"num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 24}
    return tf.BertConfig(vocab_size=len(tokenizer), hidden_size=hidden, **sizes)


def _pair(encoder, decoder):
    return tf.EncoderDecoderModel(
        tf.EncoderDecoderConfig.from_encoder_decoder_configs(encoder, decoder)
    )


def _bert_bert(directory):
    tokenizer = word_pieces()
    ids = {"decoder_start_token_id": 2, "eos_token_id": 3, "pad_token_id": 0}
    return _pair(_bert(tokenizer), _bert(tokenizer)), tokenizer, ids


def _bert_gpt2(directory):
    tokenizer, target = word_pieces(), byte_pairs("$A")
    target.save_pretrained(directory / "decoder")
    ids = {"bos_token_id": 2, "eos_token_id": 2}
    gpt2 = tf.GPT2Config(vocab_size=len(target), n_embd=16, n_layer=2, n_head=4, **ids)
    return (
        _pair(_bert(tokenizer, 12), gpt2),
        tokenizer,
        {"decoder_start_token_id": 2, "pad_token_id": 1, **ids},
    )


def _roberta_pair(directory):
    tokenizer = byte_pairs()
    sizes = {"num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 24}
    make_config = partial(tf.RobertaConfig, vocab_size=len(tokenizer), hidden_size=16, **sizes)
    ids = {"decoder_start_token_id": 0, "eos_token_id": 2, "pad_token_id": 1}
    return _pair(make_config(), make_config()), tokenizer, ids


def _bart_like(kind, directory, tokenizer=None, **generation):
    tokenizer = tokenizer or byte_pairs()
    ids = {"pad_token_id": 1, "bos_token_id": 0, "eos_token_id": 2, "decoder_start_token_id": 2}
    config = tf.AutoConfig.for_model(kind, **_bart_sizes(tokenizer), **ids)
    return tf.AutoModelForSeq2SeqLM.from_config(config), tokenizer, generation


def _t5_like(kind, directory, tokenizer=None):
    tokenizer = tokenizer or unigrams()
    sizes = {"d_model": 16, "d_kv": 6, "d_ff": 24, "num_layers": 2, "num_heads": 3}
    config = tf.AutoConfig.for_model(
        kind, vocab_size=len(tokenizer), decoder_start_token_id=0, **sizes
    )
    return tf.AutoModelForSeq2SeqLM.from_config(config), tokenizer, {}


def _list_multilingual_pieces():
    characters, words = count_pieces(" ".join(TEXT))
    return ["<s>", "<pad>", "</s>", "<unk>", "▁", *characters, *(f"▁{word}" for word in words)]


def _mbart(tokenizer_class, directory):
    vocabulary = [(piece, -1.0) for piece in _list_multilingual_pieces()]
    return _bart_like("mbart", directory, tokenizer_class(vocab=vocabulary))


def _nllb(directory):
    vocabulary = {piece: id_ for id_, piece in enumerate(_list_multilingual_pieces())}
    return _bart_like("m2m_100", directory, tf.NllbTokenizer(vocab=vocabulary, merges=[]))


def _m2m100(directory):
    with TemporaryDirectory() as temporary:
        pieces = marian_tokenizer(Path(temporary)).get_vocab()
        shutil.copy(Path(temporary, "source.spm"), directory / "sentencepiece.bpe.model")
    pieces = dict.fromkeys(["<s>", "<pad>", "</s>", "<unk>", *pieces])
    (directory / "vocab.json").write_text(json.dumps({p: id_ for id_, p in enumerate(pieces)}))
    paths = (str(directory / name) for name in ("vocab.json", "sentencepiece.bpe.model"))
    tokenizer = tf.M2M100Tokenizer(*paths)
    config = tf.M2M100Config(**_bart_sizes(tokenizer) | {"vocab_size": len(pieces) + 108})
    return tf.M2M100ForConditionalGeneration(config), tokenizer, {}


CHAT_TEMPLATE = (
    "<s>system\nBe brief.</s>\n{% for m in messages %}<s>{{ m.role }}\n{{ m.content }}</s>\n"
    "{% endfor %}{% if add_generation_prompt %}<s>assistant\n{% endif %}"
)


def _decoder_only(kind, directory, template="$A", chat_template=None, **options):
    tokenizer = byte_pairs(template)
    tokenizer.chat_template = chat_template
    sizes = {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 4}
    if kind not in ("gpt2", "opt"):
        sizes |= {"intermediate_size": 24}
    if kind not in ("gpt2", "opt", "gpt_neox"):
        sizes |= {"num_key_value_heads": 2, "head_dim": 4}
    ids = {
        "pad_token_id": 1,
        "bos_token_id": 0,
        "eos_token_id": 2,
        "vocab_size": len(tokenizer) + 3,
    }
    config = tf.AutoConfig.for_model(kind, max_position_embeddings=256, **sizes | ids | options)
    return tf.AutoModelForCausalLM.from_config(config), tokenizer, {"max_new_tokens": 12}


# The windows are shorter than the test texts.
DECODER_ONLY = {
    "gpt2": partial(_decoder_only, "gpt2"),
    "llama-chat": partial(_decoder_only, "llama", chat_template=CHAT_TEMPLATE),
    "qwen3": partial(_decoder_only, "qwen3"),
    "gemma2": partial(
        _decoder_only, "gemma2", template="<s> $A", sliding_window=6, attn_logit_softcapping=0.5
    ),
    "gpt2-layer-scale": partial(_decoder_only, "gpt2", scale_attn_by_inverse_layer_idx=True),
    "gpt-neox": partial(_decoder_only, "gpt_neox", rotary_pct=0.5),
    "opt": partial(_decoder_only, "opt", ffn_dim=24, word_embed_proj_dim=16),
    "llama": partial(_decoder_only, "llama", template="<s> $A"),
    "qwen2": partial(_decoder_only, "qwen2"),
    "gemma3": partial(_decoder_only, "gemma3_text", sliding_window=6),
    "mistral": partial(_decoder_only, "mistral", sliding_window=6),
    "mixtral": partial(_decoder_only, "mixtral", num_local_experts=3),
    "phi3": partial(_decoder_only, "phi3"),
    "olmo2": partial(_decoder_only, "olmo2"),
    "smollm3": partial(_decoder_only, "smollm3"),
}
MULTILINGUAL = {
    "nllb": _nllb,
    "m2m100": _m2m100,
    "mbart": partial(_mbart, tf.MBartTokenizer),
    "mbart50": partial(_mbart, tf.MBart50Tokenizer),
}
# The encoder-decoder families that only the `transformers` backend runs, besides those in BUILDERS.
ENCODER_DECODER = {
    **MULTILINGUAL,
    "mt5": partial(_t5_like, "mt5"),
    "pegasus": partial(_bart_like, "pegasus"),
    "roberta-roberta": _roberta_pair,
    "umt5": partial(_t5_like, "umt5"),
    "byt5": lambda directory: _t5_like("t5", directory, tf.ByT5Tokenizer()),
    "plbart": partial(_bart_like, "plbart"),
    "blenderbot-small": partial(_bart_like, "blenderbot-small"),
}
BUILDERS = {
    "t5": _t5,
    "flan": _flan,
    "bart": _bart,
    "marian": _marian,
    "bert-bert": _bert_bert,
    "bert-gpt2": _bert_gpt2,
}


@torch.no_grad()
def build_checkpoint(family, directory):
    """Saves the checkpoint in `directory`, and gives the `transformers` model and tokenizer."""
    torch.manual_seed(2)  # with this seed, the outputs of every family end at varied lengths
    model, tokenizer, generation = (BUILDERS | ENCODER_DECODER | DECODER_ONLY)[family](directory)
    for name, parameter in model.named_parameters():
        if not (family == "marian" and "positions" in name):
            parameter.add_(0.3 * torch.randn_like(parameter))  # no norm or bias left at its default
    model.set_attn_implementation("eager")
    model.eval().generation_config.update(**{"max_length": 13} | generation)

    # Make the end token resemble one that this model likes, so that some outputs end.
    liked = model.generate(
        torch.tensor([tokenizer(CALIBRATION_SENTENCES[0]).input_ids]), num_beams=1
    )[0, -2]
    head = model.get_output_embeddings().weight
    head[model.generation_config.eos_token_id] = head[liked] + 0.1 * torch.randn_like(head[liked])

    model.save_pretrained(directory)
    tokenizer.save_pretrained(directory)
    if family == "marian":  # as many on the hub are
        (directory / "model.safetensors").unlink()
        torch.save(model.state_dict(), directory / "pytorch_model.bin")
    return model, tokenizer
