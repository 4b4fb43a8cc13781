"""Value labels: the words that Stata, SPSS, SAS and R attach to a column's codes."""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

import pandas as pd

from wmdl.data.labels import label_text

Labels = dict[str, str]  # from a code, as text, to its label


def tidy_labels(given: Mapping[Any, Any]) -> Labels:
    """Spell codes and labels as text. Codes that share a label stay apart, as "Other (3)"."""
    labels = {label_text(code): label_text(label) for code, label in given.items()}
    uses = Counter(labels.values())
    return {c: f"{word} ({c})" if uses[word] > 1 else word for c, word in labels.items() if word}


def agreed_labels(files: Iterable[Labels]) -> Labels:
    """The labels of all files together, or none if two files give a code different meanings."""
    merged: Labels = {}
    for labels in files:
        for code, word in labels.items():
            if merged.setdefault(code, word).casefold() != word.casefold():
                return {}
    return merged


def all_labelled(column: pd.Series, labels: Labels) -> bool:
    """Whether every value has a label. If only some do, like 90 for "90+", it is a number."""
    return bool(labels) and all(label_text(code) in labels for code in column.dropna().unique())


def with_labels(column: pd.Series, labels: Labels) -> pd.Series:
    """A category of the labels, in the order of their codes. A code that has none stays."""
    if not labels:
        return column
    codes, values = pd.factorize(column, sort=True)
    texts = [label_text(value) for value in values.tolist()]
    words = [labels.get(text.removesuffix(".0"), text) for text in texts]
    if words == texts:
        return column
    positions, levels = pd.factorize(pd.Index([*words, None]))
    labelled = pd.Categorical.from_codes(positions[codes], levels)
    return pd.Series(labelled, column.index, name=column.name)


def as_label(wanted: str | None, labels: Labels) -> str | None:
    """The label that an option gives, as it is or by its code."""
    if wanted is None or label_text(wanted) in labels.values():
        return wanted
    return labels.get(label_text(wanted), wanted)
