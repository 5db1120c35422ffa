from benchmarks.rivals.table_8 import main
from benchmarks.study import command

if __name__ == "__main__":
    command(main)
