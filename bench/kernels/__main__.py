import sys

from bench.kernels.command import main

sys.exit(main(sys.argv[1:]))
