"""Number and text formats. The browser receives these strings and formats no numbers itself."""


def format_number(value: float, digits: int = 2) -> str:
    return f"{value:z.{digits}f}".replace("-", "−").replace("inf", "∞")


def format_probability(probability: float) -> str:
    """A percentage that is never 0% or 100%: a softmax reaches those only by rounding."""
    if probability < 0.001:
        return "<0.1%"
    return ">99.9%" if probability > 0.999 else f"{probability:.1%}"


def format_percent(fraction: float) -> str:
    """`format_probability` for a value that can be exactly 0 or 1, as after top-k filtering."""
    return f"{fraction:.0%}" if fraction in (0, 1) else format_probability(fraction)


def shorten_text(text: str, max_length: int) -> str:
    return text if len(text) <= max_length else f"{text[:max_length]}…"
