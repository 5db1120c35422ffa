"""In a saved scorer, this file holds the source of any pooler or head that its trainer wrote."""


def register_own_parts(token_poolers: dict, layer_poolers: dict, heads: dict) -> None:
    """The built-in parts need nothing here."""
