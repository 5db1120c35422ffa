"""Which of the paper's claims hold on frozen features, by --compare's paired bootstrap.

python -m benchmarks.accuracy.paper_claims

The head is ridge, with no counts, unless a claim is about heads.
"""

from benchmarks.frozen_methods import Frozen
from benchmarks.study import Study, command, own_flags
from essay_scoring.runs.comparison import with_interval
from essay_scoring.runs.tables import markdown_table

# Each claim is that the second pooling, or head, is better than the first.
CLAIMS = [
    ("lhs-cls", "ahs-max-wlcc"),
    ("lhs-cls", "gl4-cc"),
    ("lhs-cls", "gf8-wl"),
    ("lhs-cls", "lhs-mm"),
    ("gf8-wl", "gl4-cc"),
    ("gl4-cc", "ahs-cls-wlcc"),
    ("gf8-wl", "ahs-cls-wlcc"),
    ("ahs-cls-wlcc", "ahs-max-wlcc"),
    ("ahs-mean-wlcc", "ahs-max-wlcc"),
    ("ahs-mm-wlcc", "ahs-max-wlcc"),
    ("lhs-cls, linear head", "lhs-cls, double head"),
]
OUTCOMES = {"higher": "holds", "lower": "is reversed", "within noise": "is within noise"}


def main(argv: list[str]) -> None:
    own, rest = own_flags(__doc__).parse_known_args(argv)
    study = Study(rest, own.prompts)
    parts = {label: [*label.removesuffix(" head").split(", "), "ridge"] for claim in CLAIMS for label in claim}
    study.run({label: Frozen(study, pooling=x[0], head=x[1], use_counts=False) for label, x in parts.items()})

    rows = [["That this", "beats this", "QWK", "against", "difference", "On frozen features it"]]
    for worse, better in CLAIMS:
        row = study.compared(worse, better)
        figures = [f"{row.qwk:.4f}", f"{row.qwk - row.difference:.4f}", with_interval(row, "difference")]
        rows.append([better, worse, *figures, OUTCOMES[row.verdict]])
    print(markdown_table(rows))


if __name__ == "__main__":
    command(main)
