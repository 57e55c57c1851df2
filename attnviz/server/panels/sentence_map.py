"""A map of sentences by their encoder vectors, to which users add their own."""

from attnviz.analysis.sentence_map import compute_encoder_vector, sentence_map
from attnviz.decoding.plan import read_source
from attnviz.errors import InputError
from attnviz.models.model import Model
from attnviz.plotting import blocks
from attnviz.plotting.block_types import PanelReply
from attnviz.plotting.charts import make_map_chart
from attnviz.server.panels.context import PanelContext
from attnviz.trace.pieces import Floats
from attnviz.utils.formatting import format_number

MAX_USER_SENTENCES = 20
PARAPHRASES = {
    "hunger": ("I am very hungry.", "I'm starving.", "I really need something to eat."),
    "the way": (
        "Where is the station?",
        "How do I get to the station?",
        "Which way is the train station?",
    ),
    "weather": ("It is raining hard.", "It's pouring outside.", "The rain is heavy today."),
    "price": ("How much does it cost?", "What is the price?", "How much is this?"),
    "a purchase": (
        "She bought a new car.",
        "She got herself a new car.",
        "She has purchased a car.",
    ),
}


def render_sentence_map(context: PanelContext) -> PanelReply:
    user_sentences = [
        text for text in context.options.get("sentences", "").split("\n") if text.strip()
    ]
    if context.event.name == "add":
        user_sentences.append(" ".join(str(context.event.value).split()))
    if len(user_sentences) > MAX_USER_SENTENCES:
        raise InputError(
            f"The map takes {MAX_USER_SENTENCES} sentences of your own. Clear them first."
        )
    clear_button = (
        blocks.text(blocks.make_button("Clear yours", {"options": {"sentences": ""}}))
        if user_sentences
        else None
    )
    for text in user_sentences:
        try:
            read_source(context.model, context.add_task_prefix(text))
        except InputError as error:
            cause = str(error).removeprefix("The source text")
            raise InputError(f"The map's added sentence “{text[:40]}”{cause}") from None
    if context.event.name == "add":
        return {"action": {"options": {"sentences": "\n".join(user_sentences)}}}

    info = context.model.config
    groups = {context.model.split_prefix(each)[1]: "examples" for each in info.examples}
    if info.unit == "subword" and not info.is_summarizer:
        groups = {text: group for group, texts in PARAPHRASES.items() for text in texts}
    groups |= dict.fromkeys(
        [context.model.split_prefix(context.request.text)[1], *user_sentences], "yours"
    )
    add_field = blocks.make_field(
        "text", "Add a sentence", "add", emits=True, placeholder="then Enter"
    )
    if len(groups) < 2:
        return blocks.layout(
            blocks.make_card("", blocks.text("Add a sentence to start the map.")), add_field
        )

    def get_vector(model: Model, text: str) -> Floats:
        source = context.add_task_prefix(text)
        key = ("vector", model.name, source)
        return context.service.get_or_compute(
            key, context.job, model, lambda: compute_encoder_vector(model, source)
        )

    table = sentence_map(context.model, list(groups), get_vector)
    vector_description = (
        "the one vector"
        if not context.trace.capabilities.cross_attention
        else "the mean of the last layer's states"
    )
    description = (
        f"Each point is {vector_description}. Two principal components keep "
        f"{table.attrs['variance']:.0%} of the variance, so distances here are rough. A line joins "
        "each sentence to its nearest in the full space."
    )
    rows = [
        blocks.make_table_row(
            text[:80],
            table.text[nearest][:80],
            format_number(cosine),
            selected=groups[text] == "yours",
        )
        for text, nearest, cosine in reversed(
            list(zip(table.text, table.nearest, table.cosine, strict=True))
        )
    ]
    side = "prompt" if context.trace.capabilities.decoder_only else "encoder"
    title = f"Sentences by their {side} vector"
    chart = blocks.make_chart("map", make_map_chart(table.assign(group=list(groups.values()))))
    return blocks.layout(
        blocks.make_row(
            blocks.make_card(title, chart, blocks.make_note(description), size=1.7),
            blocks.make_card(
                "", blocks.make_table("nearest", ["sentence", "its nearest", "cosine"], rows)
            ),
        ),
        add_field,
        clear_button,
    )
