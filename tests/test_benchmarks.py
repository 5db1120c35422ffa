import pytest
from helpers import FROZEN, SAMPLE, results_of, sample_rows, write_rows

from benchmarks import ablation, safeguards


def table_rows(printed):
    rows = ([cell.strip() for cell in line.strip("|").split("|")] for line in printed.splitlines())
    return {cells[0]: cells[1:] for cells in rows}


def test_the_ablation_ends_with_the_frozen_recipe(run, encoder, capsys):
    run(FROZEN, "--output_dir out --data_file", SAMPLE, model=encoder)
    ablation.main(["--model_name_or_path", str(encoder), "--data_file", str(SAMPLE), "--num_threads", "1"])
    rows, results = table_rows(capsys.readouterr().out), results_of("out")
    _, calibrated, uncalibrated = map(float, rows["`ahs-mm-cc` and counts"])
    assert (calibrated, uncalibrated) == pytest.approx(
        (results["test_qwk"], results["test_qwk_uncalibrated"]), abs=6e-4
    )
    assert float(rows["length alone"][0]) == pytest.approx(results["test_qwk_length_only"], abs=6e-4)


def test_the_safeguards_benchmark_flags_doubled_essays(small_encoder, capsys):
    rows = [
        {"prompt": "ab"[i % 2], "essay": row["essay"], "score": row["domain1_score"]}
        for i, row in enumerate(sample_rows())
    ]
    write_rows("marks.csv", rows)
    flags = ["--data_file", "marks.csv", "--prompt", "all", "--num_threads", "1"]
    safeguards.main(["--model_name_or_path", str(small_encoder), *flags])
    assert table_rows(capsys.readouterr().out)["Doubled"][:3] == ["100%", "100%", "100.0%"]
