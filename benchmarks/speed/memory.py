"""Peak memory of the paper's recipe on full batches: 32 essays of 510 tokens. Flags are passed to run_aes.py.

python -m benchmarks.speed.memory
"""

import resource
import sys
import tempfile
from pathlib import Path

from benchmarks.study import finished, started
from essay_scoring.data.formats import write_table
from essay_scoring.training.recipe import BATCH_SIZE

LIMIT_BYTES = 8e9


def main() -> int:
    with tempfile.TemporaryDirectory() as scratch:
        train, validation = Path(scratch, "train.csv"), Path(scratch, "validation.csv")
        for path, count in ((train, BATCH_SIZE), (validation, 3)):
            essays = [[f"{path.stem} {i} " + "computers help people learn. " * 110, i % 3] for i in range(count)]
            write_table(path, ["essay", "score"], essays)
        # The optimiser's state exists only from the second step on.
        flags = ["--recipe", "paper", "--num_train_epochs", "2", "--use_cpu", "--output_dir", f"{scratch}/run"]
        files = ["--train_file", str(train), "--validation_file", str(validation)]
        finished(started([*flags, *files, *sys.argv[1:]]))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    print(f"Peak memory: {peak / 1e9:.2f} GB, {peak / LIMIT_BYTES:.2f} of the 8 GB limit.")
    return int(peak > LIMIT_BYTES)


if __name__ == "__main__":
    sys.exit(main())
