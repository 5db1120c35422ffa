from benchmarks.study import command
from benchmarks.validity.tables import main

if __name__ == "__main__":
    command(main)
