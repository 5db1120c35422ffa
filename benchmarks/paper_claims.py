"""Which of the paper's claims hold on frozen features, by --compare's paired bootstrap.

python -m benchmarks.paper_claims

The head is ridge, with no counts, unless a claim is about heads.
"""

from benchmarks.frozen_methods import Reader
from benchmarks.study import Study, command, own_flags
from essay_scoring.comparison import mean_of_prompts, verdict, with_interval
from essay_scoring.summary import markdown_table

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
    reader, labels = Reader(study), [label for claim in CLAIMS for label in claim]
    parts = {label: label.removesuffix(" head").split(", ") for label in labels}
    study.run({label: reader.method(pooling, False, *head) for label, (pooling, *head) in parts.items()})

    rows = [["That this", "beats this", "QWK", "against", "difference", "On frozen features it"]]
    for worse, better in CLAIMS:
        first, second = (mean_of_prompts(study.qwks(label)) for label in (worse, better))
        figures = [f"{second[0]:.4f}", f"{first[0]:.4f}", with_interval(second - first, "+")]
        rows.append([better, worse, *figures, OUTCOMES[verdict(second - first)]])
    print(markdown_table(rows))


if __name__ == "__main__":
    command(main)
