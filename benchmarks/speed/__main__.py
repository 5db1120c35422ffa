from benchmarks.speed.stock_tools import main
from benchmarks.study import command

if __name__ == "__main__":
    command(main)
