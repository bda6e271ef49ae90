import sys

from cloneprune.cli.main import main

sys.exit(main())
