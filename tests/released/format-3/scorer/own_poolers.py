"""In a saved scorer, this file holds the source of any pooler that its trainer wrote."""


def register_own_poolers(token_poolers: dict, layer_poolers: dict) -> None:
    """The built-in poolers need nothing here."""
